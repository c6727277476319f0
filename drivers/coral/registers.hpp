#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// The chip's registers, under Google's names.
namespace tpud::coral {

struct Register {
    std::string_view name;
    std::uint32_t address;

    /// The core's registers have 64 bits, and must not be touched while it sleeps. The others have 32.
    constexpr bool in_core() const { return address >= 0x40000; }
};

/// Bits `high` down to `low` of a register.
struct Field {
    Register in;
    unsigned high;
    unsigned low = high;

    constexpr std::uint64_t mask() const { return (~std::uint64_t{0} >> (63 - (high - low))) << low; }
    constexpr std::uint64_t of(std::uint64_t word) const { return (word & mask()) >> low; }
    constexpr std::uint64_t with(std::uint64_t word, std::uint64_t value) const {
        return (word & ~mask()) | (value << low);
    }
};

namespace reg {

// Power and clocks.
inline constexpr Register scu_ctrl_0{"scu_ctrl_0", 0x1a30c};
inline constexpr Field pcie_inactive_mode{scu_ctrl_0, 10, 8};
inline constexpr Field usb_inactive_mode{scu_ctrl_0, 13, 11};

inline constexpr Register scu_ctrl_2{"scu_ctrl_2", 0x1a314};
inline constexpr Field clock_gate{scu_ctrl_2, 19, 18};
inline constexpr std::uint64_t gated_when_idle = 1;
inline constexpr std::uint64_t never_gated = 2;

inline constexpr Register scu_ctrl_3{"scu_ctrl_3", 0x1a318};
inline constexpr Field power_state{scu_ctrl_3, 9, 8};
inline constexpr std::uint64_t awake = 0;
inline constexpr std::uint64_t asleep = 2;
inline constexpr Field power_request{scu_ctrl_3, 23, 22};
inline constexpr std::uint64_t wake_up = 2;
inline constexpr std::uint64_t go_to_sleep = 3;
/// Each clock is its top rate shifted right by its field: 500 MHz for the core and the USB controller, 250 for the bus.
inline constexpr Field core_clock_shift{scu_ctrl_3, 29, 28};
inline constexpr Field bus_clock_shift{scu_ctrl_3, 30};
inline constexpr Field controller_clock_shift{scu_ctrl_3, 31};

inline constexpr Register gcbb_credit0{"gcbb_credit0", 0x1907c};
inline constexpr std::uint64_t clear_all_credits = 0xf;

inline constexpr Register omc0_00{"omc0_00", 0x1a000};

// The temperature sensor and its alarms.
inline constexpr Register omc0_d0{"omc0_d0", 0x1a0d0};
inline constexpr Field sensor_clock_on{omc0_d0, 7};

inline constexpr Register omc0_d4{"omc0_d4", 0x1a0d4};
inline constexpr Field heat_warning_on{omc0_d4, 31};

inline constexpr Register omc0_d8{"omc0_d8", 0x1a0d8};
inline constexpr Field band_gap_on{omc0_d8, 0};
inline constexpr Field reference_voltage_on{omc0_d8, 1};
inline constexpr Field adc_on{omc0_d8, 2};
inline constexpr Field heat_shutdown_on{omc0_d8, 31};

inline constexpr Register omc0_dc{"omc0_dc", 0x1a0dc};
inline constexpr Field measuring_on{omc0_dc, 0};
inline constexpr Field adc_reading{omc0_dc, 25, 16};
inline constexpr Field clear_heat_shutdown{omc0_dc, 28};
inline constexpr Field clear_heat_warning{omc0_dc, 29};
inline constexpr Field heat_shutdown_active{omc0_dc, 30};
inline constexpr Field heat_warning_active{omc0_dc, 31};

// Self-tests. Writing 1 to a flag clears it, and a set mask bit silences it.
inline constexpr Register rambist_ctrl_1{"rambist_ctrl_1", 0x1a704};
inline constexpr Field memory_test_flags{rambist_ctrl_1, 18, 16};
inline constexpr Field memory_test_mask{rambist_ctrl_1, 22, 20};

inline constexpr Register scu_ctr_7{"scu_ctr_7", 0x1a33c};
inline constexpr Field boot_failure_flags{scu_ctr_7, 17, 16};
inline constexpr Field boot_failure_mask{scu_ctr_7, 19, 18};

/// Watches one side of the chip's internal bus.
struct BusMonitor {
    Register enable;
    Register write_error;
    Register read_error;
    Register reported_errors;
};
inline constexpr std::array bus_monitors{
    BusMonitor{{"slv_abm_en", 0x1a500},
               {"slv_wr_err_resp", 0x1a540},
               {"slv_rd_err_resp", 0x1a544},
               {"slv_err_resp_isr_mask", 0x1a558}},
    BusMonitor{{"mst_abm_en", 0x1a600},
               {"mst_wr_err_resp", 0x1a640},
               {"mst_rd_err_resp", 0x1a644},
               {"mst_err_resp_isr_mask", 0x1a658}},
};
inline constexpr std::uint64_t reads_and_writes = 3;

// The core.
inline constexpr Register deep_sleep{"deepSleep", 0x40020};
inline constexpr Field tile_sleep_delay{deep_sleep, 7, 0};
inline constexpr Field tile_wake_delay{deep_sleep, 15, 8};

inline constexpr Register hib_error_status{"hib_error_status", 0x486f0};
inline constexpr Register hib_first_error_status{"hib_first_error_status", 0x48700};

inline constexpr Register tileconfig0{"tileconfig0", 0x48788};
inline constexpr Field addressed_tile{tileconfig0, 6, 0};
inline constexpr std::uint64_t all_tiles = 0x7f;

inline constexpr Register idle_register{"idleRegister", 0x4a000};
/// In units of 8 bytes.
inline constexpr Register outfeed_chunk_length{"outfeed_chunk_length", 0x4c058};
inline constexpr Register descr_ep{"descr_ep", 0x4c148};
inline constexpr std::uint64_t completions_only = 0xf0;
inline constexpr Register multi_bo_ep{"multi_bo_ep", 0x4c160};

struct Interrupt {
    Register control;
    Register status;
};
inline constexpr Interrupt fatal_error{{"fatal_err_int_control", 0x4c060}, {"fatal_err_int_status", 0x4c068}};
inline constexpr Interrupt heat_shutdown{{"top_level_int_0_control", 0x4c070}, {"top_level_int_0_status", 0x4c078}};
inline constexpr Interrupt bus_error{{"top_level_int_1_control", 0x4c080}, {"top_level_int_1_status", 0x4c088}};
inline constexpr Interrupt self_test{{"top_level_int_2_control", 0x4c090}, {"top_level_int_2_status", 0x4c098}};
inline constexpr Interrupt heat_warning{{"top_level_int_3_control", 0x4c0a0}, {"top_level_int_3_status", 0x4c0a8}};
inline constexpr std::array top_level_interrupts{heat_shutdown, bus_error, self_test, heat_warning};

enum class Run : std::uint64_t { Idle = 0, Go = 1, Halt = 2 };

inline constexpr Register scalar_core_run_control{"scalarCoreRunControl", 0x44018};
inline constexpr Field scalar_core_run_state{scalar_core_run_control, 63, 0};

/// In the order in which they are written.
inline constexpr std::array scalar_run_controls{
    scalar_core_run_control,
    Register{"avDataPopRunControl", 0x44158},
    Register{"parameterPopRunControl", 0x44198},
    Register{"infeedRunControl", 0x441d8},
    Register{"outfeedRunControl", 0x44218},
};
inline constexpr std::array tile_run_controls{
    Register{"opRunControl", 0x400c0},
    Register{"narrowToWideRunControl", 0x40150},
    Register{"wideToNarrowRunControl", 0x40110},
    Register{"meshBus0RunControl", 0x40250},
    Register{"meshBus1RunControl", 0x40298},
    Register{"meshBus2RunControl", 0x402e0},
    Register{"meshBus3RunControl", 0x40328},
    Register{"ringBusConsumer0RunControl", 0x40190},
    Register{"ringBusConsumer1RunControl", 0x401d0},
    Register{"ringBusProducerRunControl", 0x40210},
};

}  // namespace reg
}  // namespace tpud::coral
