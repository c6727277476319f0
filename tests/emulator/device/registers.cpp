#include "tests/emulator/device/registers.hpp"

#include <algorithm>
#include <cmath>

namespace tpud::emulator {
namespace {

constexpr std::uint64_t bits(unsigned high, unsigned low) { return (~0ULL >> (63 - high)) & (~0ULL << low); }
constexpr std::uint64_t bit(unsigned number) { return bits(number, number); }

constexpr std::uint32_t omc0_00 = 0x1a000;
constexpr std::uint32_t omc0_d0 = 0x1a0d0;
constexpr std::uint32_t omc0_d4 = 0x1a0d4;
constexpr std::uint32_t omc0_d8 = 0x1a0d8;
constexpr std::uint32_t omc0_dc = 0x1a0dc;
constexpr std::uint32_t scu_ctrl_0 = 0x1a30c;
constexpr std::uint32_t scu_ctrl_2 = 0x1a314;
constexpr std::uint32_t scu_ctrl_3 = 0x1a318;
constexpr std::uint32_t scu_ctr_7 = 0x1a33c;
constexpr std::uint32_t slv_abm_en = 0x1a500;
constexpr std::uint32_t slv_wr_err_resp = 0x1a540;
constexpr std::uint32_t rambist_ctrl_1 = 0x1a704;
constexpr std::uint32_t scalar_core = 0x44018;
constexpr std::uint32_t hib_error_status = 0x486f0;
constexpr std::uint32_t hib_first_error_status = 0x48700;
constexpr std::uint32_t tileconfig0 = 0x48788;
constexpr std::uint32_t outfeed_chunk_length = 0x4c058;
constexpr std::uint32_t fatal_err_int_status = 0x4c068;
constexpr std::uint32_t descr_ep = 0x4c148;
constexpr std::uint32_t multi_bo_ep = 0x4c160;

constexpr std::uint64_t power_status = bits(11, 0);
constexpr std::uint64_t status_awake = 0x004;
constexpr std::uint64_t status_asleep = 0x25c;
constexpr std::uint64_t all_tiles = 0x7f;
constexpr std::uint64_t no_reading = 1023;

constexpr bool in_core(std::uint32_t address) { return address >> 16 == 4; }
constexpr bool in_tile(std::uint32_t address) { return address >> 12 == 0x40; }

constexpr std::array<std::uint32_t, 15> run_controls{
    0x44018, 0x44158, 0x44198, 0x441d8, 0x44218, 0x400c0, 0x40150, 0x40110,
    0x40250, 0x40298, 0x402e0, 0x40328, 0x40190, 0x401d0, 0x40210,
};

constexpr std::uint64_t chunk_length_for(Speed speed) { return speed == Speed::Super ? 0x80 : 0x20; }

}  // namespace

struct Registers::Register {
    std::uint32_t address;
    std::string_view name;
    /// The bits that the host may change. It must write all others back as they read, except for `status`.
    std::uint64_t writable;
    std::uint64_t initial = 0;
    /// The bits that the chip owns.
    std::uint64_t status = 0;
    /// Bits that read as one under Conditions::unknown_bits.
    std::uint64_t unknown = 0;
};

const Registers::Register* Registers::find(std::uint32_t address) {
    static constexpr auto table = std::to_array<Register>({
        {0x1907c, "gcbb_credit0", bits(3, 0)},
        {omc0_00, "omc0_00", bits(23, 16), 0x0219089a},
        {omc0_d0, "omc0_d0", bits(27, 16) | bits(12, 7) | bits(1, 0), 0x02880c00, 0, bit(30)},
        {omc0_d4, "omc0_d4", bit(31) | bits(25, 16), 1, 0, bit(9)},
        {omc0_d8, "omc0_d8", bit(31) | bits(25, 16) | bits(2, 0), 0, 0, bit(9)},
        {omc0_dc, "omc0_dc", bit(0), 0, bits(31, 28) | bits(25, 16), bit(9)},
        {scu_ctrl_0, "scu_ctrl_0", bits(13, 8), 0x000f0959, 0, bit(27)},
        {scu_ctrl_2, "scu_ctrl_2", bits(19, 18), 0x00110000, 0, bit(27)},
        {scu_ctrl_3, "scu_ctrl_3", bits(31, 28) | bits(23, 22), 0x60850004, power_status, bit(26)},
        {scu_ctr_7, "scu_ctr_7", bits(19, 18), 0x000c003f, bits(17, 16), bit(27)},
        {slv_abm_en, "slv_abm_en", bit(0)},
        {slv_wr_err_resp, "slv_wr_err_resp", 0},
        {0x1a544, "slv_rd_err_resp", 0},
        {0x1a558, "slv_err_resp_isr_mask", bits(1, 0)},
        {0x1a600, "mst_abm_en", bit(0)},
        {0x1a640, "mst_wr_err_resp", 0},
        {0x1a644, "mst_rd_err_resp", 0},
        {0x1a658, "mst_err_resp_isr_mask", bits(1, 0)},
        {rambist_ctrl_1, "rambist_ctrl_1", bits(22, 20), 0x0070007f, bits(18, 16), bit(27)},
        {0x40020, "deepSleep", bits(15, 0)},
        {0x400c0, "opRunControl", bits(1, 0)},
        {0x40110, "wideToNarrowRunControl", bits(1, 0)},
        {0x40150, "narrowToWideRunControl", bits(1, 0)},
        {0x40190, "ringBusConsumer0RunControl", bits(1, 0)},
        {0x401d0, "ringBusConsumer1RunControl", bits(1, 0)},
        {0x40210, "ringBusProducerRunControl", bits(1, 0)},
        {0x40250, "meshBus0RunControl", bits(1, 0)},
        {0x40298, "meshBus1RunControl", bits(1, 0)},
        {0x402e0, "meshBus2RunControl", bits(1, 0)},
        {0x40328, "meshBus3RunControl", bits(1, 0)},
        {scalar_core, "scalarCoreRunControl", bits(1, 0)},
        {0x44158, "avDataPopRunControl", bits(1, 0)},
        {0x44198, "parameterPopRunControl", bits(1, 0)},
        {0x441d8, "infeedRunControl", bits(1, 0)},
        {0x44218, "outfeedRunControl", bits(1, 0)},
        {hib_error_status, "hib_error_status", 0},
        {hib_first_error_status, "hib_first_error_status", 0},
        {tileconfig0, "tileconfig0", bits(6, 0)},
        {0x4a000, "idleRegister", bits(31, 0), 0x9000},
        {outfeed_chunk_length, "outfeed_chunk_length", bits(7, 0)},
        {0x4c060, "fatal_err_int_control", bit(0)},
        {fatal_err_int_status, "fatal_err_int_status", bit(0)},
        {0x4c070, "top_level_int_0_control", bit(0)},
        {0x4c078, "top_level_int_0_status", bit(0)},
        {0x4c080, "top_level_int_1_control", bit(0)},
        {0x4c088, "top_level_int_1_status", bit(0)},
        {0x4c090, "top_level_int_2_control", bit(0)},
        {0x4c098, "top_level_int_2_status", bit(0)},
        {0x4c0a0, "top_level_int_3_control", bit(0)},
        {0x4c0a8, "top_level_int_3_status", bit(0)},
        {descr_ep, "descr_ep", bits(7, 0)},
        {multi_bo_ep, "multi_bo_ep", bit(0)},
    });
    const auto* found = std::ranges::find(table, address, &Register::address);
    return found == table.end() ? nullptr : found;
}

Registers::Registers(const Conditions& conditions, Start start, Speed speed) : conditions_(conditions), speed_(speed) {
    if (start == Start::Closed) values_ = {{scu_ctrl_0, 0x000f0059}, {scu_ctrl_3, 0x00c5025c}};
    if (start != Start::Open) return;
    values_ = {
        {scu_ctrl_0, 0x000f0059}, {scu_ctrl_2, 0x00150000}, {scu_ctrl_3, 0x00850004},
        {omc0_d4, 0x80000001},    {omc0_d8, 0x80000000},    {scu_ctr_7, 0x3f},
        {rambist_ctrl_1, 0x7f},   {tileconfig0, all_tiles}, {outfeed_chunk_length, chunk_length_for(speed)},
        {descr_ep, 0xf0},         {multi_bo_ep, 0},
    };
    for (const auto address : run_controls) values_[address] = 1;
    seen_awake_ = seen_all_tiles_ = true;
}

std::string_view Registers::name_at(std::uint32_t address) {
    const Register* found = find(address);
    return found ? found->name : std::string_view();
}

const Registers::Register& Registers::checked(std::uint32_t address, std::size_t width) const {
    const Register* found = find(address);
    rule(found != nullptr, "there is no register at {:#x}", address);
    rule(width == (in_core(address) ? 8 : 4), "{} was accessed with the wrong width, {} bits", found->name, 8 * width);
    rule(!in_core(address) || seen_awake_, "{} was accessed before the power state had read as running", found->name);
    return *found;
}

std::uint64_t Registers::stored(std::uint32_t address) const {
    const Register& entry = *find(address);
    const auto written = values_.find(address);
    return (written == values_.end() ? entry.initial : written->second) |
           (conditions_.unknown_bits ? entry.unknown : 0);
}

bool Registers::lagging(std::uint32_t address) {
    unsigned& reads = lagging_reads_[address];
    if (reads == 0) return false;
    --reads;
    return true;
}

std::uint64_t Registers::read(std::uint32_t address, std::size_t width) {
    checked(address, width);
    switch (address) {
    case scu_ctrl_3: return read_power();
    case omc0_dc: return read_sensor();
    // Real sticks read 0 here even while the core runs.
    case scalar_core: return lagging(address) ? 2 : 0;
    case tileconfig0:
        if (lagging(address)) return 0;
        seen_all_tiles_ = stored(address) == all_tiles;
        return stored(address);
    default: return stored(address);
    }
}

std::uint64_t Registers::read_power() {
    if (lagging(scu_ctrl_3)) return stored(scu_ctrl_3) ^ status_awake ^ status_asleep;
    seen_awake_ = !asleep();
    return stored(scu_ctrl_3);
}

std::uint64_t Registers::read_sensor() {
    const bool on = (stored(omc0_d0) & bit(7)) && (stored(omc0_d8) & 7) == 7 && (stored(omc0_dc) & 1);
    std::uint64_t reading = no_reading;
    if (on && conditions_.celsius && !lagging(omc0_dc)) {
        reading = std::lround(std::clamp(662 - (*conditions_.celsius - 0.55) * 4, 0.0, 1023.0));
    }
    return stored(omc0_dc) | reading << 16;
}

void Registers::write(std::uint32_t address, std::size_t width, std::uint64_t value) {
    const Register& entry = checked(address, width);
    const std::uint64_t old = stored(address);
    const std::uint64_t trampled = (value ^ old) & ~(entry.writable | entry.status);
    rule(trampled == 0, "a write of {:#x} to {} changes other fields, bits {:#x}", value, entry.name, trampled);
    rule(!in_tile(address) || seen_all_tiles_, "{} was written before tileconfig0 had read back 0x7f", entry.name);

    std::uint64_t& kept = values_[address] = (old & ~entry.writable & ~entry.unknown) | (value & entry.writable);
    switch (address) {
    case scu_ctrl_3: request_power((value >> 22) & 3); break;
    case scu_ctr_7:
    case rambist_ctrl_1: kept &= ~(value & entry.status); break;
    case omc0_dc:
        kept &= ~((value & bits(29, 28)) << 2);
        if (value & ~old & 1) lagging_reads_[address] = conditions_.slow_polls;
        break;
    case slv_abm_en:
        if (value == 0) values_.erase(slv_wr_err_resp);
        break;
    case tileconfig0:
        seen_all_tiles_ = false;
        lagging_reads_[address] = conditions_.slow_polls;
        break;
    default: break;
    }
}

void Registers::request_power(std::uint64_t request) {
    const bool sleep = request == 3;
    if (request < 2 || sleep == asleep()) return;
    values_[scu_ctrl_3] = (values_[scu_ctrl_3] & ~power_status) | (sleep ? status_asleep : status_awake);
    std::erase_if(values_, [](const auto& entry) { return in_core(entry.first); });
    seen_awake_ = seen_all_tiles_ = false;
    lagging_reads_[scu_ctrl_3] = lagging_reads_[scalar_core] = conditions_.slow_polls;
}

void Registers::port_reset() {
    if (asleep()) values_.erase(scu_ctrl_2);
}

void Registers::raise(Notice notice) {
    const auto set = [this](std::uint32_t address, std::uint64_t mask) {
        values_.try_emplace(address, find(address)->initial).first->second |= mask;
    };
    set(fatal_err_int_status + 0x10 * static_cast<std::uint32_t>(notice), 1);
    switch (notice) {
    case Notice::Fatal:
        set(hib_error_status, bit(0));
        set(hib_first_error_status, bit(0));
        break;
    case Notice::ThermalShutdown: set(omc0_dc, bit(30)); break;
    case Notice::BusError: set(slv_wr_err_resp, 1); break;
    case Notice::SelfTest: set(rambist_ctrl_1, bit(16)); break;
    case Notice::ThermalWarning: set(omc0_dc, bit(31)); break;
    }
}

std::string Registers::missing_step() const {
    std::vector<std::pair<std::uint32_t, std::uint64_t>> needed{
        {descr_ep, 0xf0}, {multi_bo_ep, 0}, {outfeed_chunk_length, chunk_length_for(speed_)}};
    for (const auto address : run_controls) needed.emplace_back(address, 1);
    for (const auto& [address, value] : needed) {
        const auto written = values_.find(address);
        if (written == values_.end() || written->second != value) {
            return fmt::format("{} was set to {:#x}", name_at(address), value);
        }
    }
    return {};
}

void Registers::require_started() const {
    const std::string missing = missing_step();
    rule(missing.empty(), "bulk data came before {}", missing);
}

bool Registers::started() const { return missing_step().empty(); }

bool Registers::asleep() const { return (stored(scu_ctrl_3) & power_status) == status_asleep; }

std::string_view Registers::clock() const {
    return names("max", "high", "medium", "low").at((stored(scu_ctrl_3) >> 28) & 3);
}

std::size_t Registers::output_piece() const { return 8 * chunk_length_for(speed_); }

}  // namespace tpud::emulator
