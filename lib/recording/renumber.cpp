#include "lib/recording/renumber.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "lib/base/error.hpp"
#include "lib/recording/schema.hpp"
#include "lib/tensor/element.hpp"

namespace tpud::recording {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;
using Wire = protozero::pbf_wire_type;

/// protozero asserts on a field of the wrong wire type, so that is always checked with the number.
bool is(const pbf_reader& field, schema::Tag tag, Wire wire = Wire::length_delimited) {
    return field.tag() == tag && field.wire_type() == wire;
}

auto decoding(std::string_view bytes, const auto& decode) {
    try {
        return decode(pbf_reader(bytes.data(), bytes.size()));
    } catch (const protozero::exception& error) {
        fail(Status::InvalidArgument, "is not a DebugEvent: {}", error.what());
    }
}

void copy_field(pbf_reader& from, pbf_writer& to) {
    const schema::Tag tag = from.tag();
    switch (from.wire_type()) {
    case Wire::varint: to.add_uint64(tag, from.get_uint64()); break;
    case Wire::fixed64: to.add_fixed64(tag, from.get_fixed64()); break;
    case Wire::fixed32: to.add_fixed32(tag, from.get_fixed32()); break;
    default: to.add_bytes(tag, from.get_view());
    }
}

/// A copy of a message. `replace` may write something else for a field that it has read, and then returns true.
std::string rewrite(pbf_reader message, const auto& replace) {
    std::string bytes;
    pbf_writer copy(bytes);
    while (message.next()) {
        if (!replace(message, copy)) copy_field(message, copy);
    }
    return bytes;
}

/// For a packed list of int32 or int64, which are encoded alike.
void map_ids(pbf_reader& field, pbf_writer& to, const auto& map) {
    const schema::Tag tag = field.tag();
    std::vector<std::int64_t> ids;
    for (const std::int64_t id : field.get_packed_int64()) ids.push_back(map(id));
    to.add_packed_int64(tag, ids.begin(), ids.end());
}

std::string renumber_health(pbf_reader summary, const Renumbering& renumbering) {
    return rewrite(summary, [&](pbf_reader& field, pbf_writer& to) {
        if (!is(field, schema::TensorProto::tensor_content)) return false;
        std::string content = field.get_bytes();
        if (content.size() == schema::Mode::full_health_length * sizeof(double)) {
            const MutableByteView values(reinterpret_cast<std::uint8_t*>(content.data()), content.size());
            const double id = element::load<double>(values, schema::Mode::full_health_device);
            // TensorFlow itself leaves it at -1.
            const double renumbered = id >= 0 ? renumbering.device_id(element::convert<std::int32_t>(id)) : id;
            element::store(values, schema::Mode::full_health_device, renumbered);
        }
        to.add_bytes(schema::TensorProto::tensor_content, content);
        return true;
    });
}

std::string renumber_execution(pbf_reader execution, const Renumbering& renumbering) {
    using Field = schema::Execution;
    pbf_reader search = execution;
    const bool full_health =
        search.next(Field::tensor_debug_mode, Wire::varint) && search.get_enum() == schema::Mode::full_health;

    return rewrite(execution, [&](pbf_reader& field, pbf_writer& to) {
        if (is(field, Field::input_tensor_ids) || is(field, Field::output_tensor_ids)) {
            map_ids(field, to, renumbering.tensor_id);
        } else if (is(field, Field::output_tensor_device_ids)) {
            map_ids(field, to, [&](std::int64_t id) { return renumbering.device_id(static_cast<std::int32_t>(id)); });
        } else if (is(field, Field::tensor_protos) && full_health) {
            to.add_message(Field::tensor_protos, renumber_health(field.get_message(), renumbering));
        } else {
            return false;
        }
        return true;
    });
}

std::string renumber_trace(pbf_reader trace, const Renumbering& renumbering) {
    return rewrite(trace, [&](pbf_reader& field, pbf_writer& to) {
        if (!is(field, schema::GraphExecutionTrace::device_name)) return false;
        to.add_string(schema::GraphExecutionTrace::device_name, renumbering.device_name(field.get_string()));
        return true;
    });
}

Device read_device(pbf_reader field) {
    Device device;
    while (field.next()) {
        if (is(field, schema::DebuggedDevice::device_name)) {
            device.name = field.get_string();
        } else if (is(field, schema::DebuggedDevice::device_id, Wire::varint)) {
            device.id = field.get_int32();
        } else {
            field.skip();
        }
    }
    return device;
}

}  // namespace

EventFacts facts_of(std::string_view debug_event) {
    return decoding(debug_event, [](pbf_reader field) {
        EventFacts facts;
        while (field.next()) {
            if (is(field, schema::DebugEvent::wall_time, Wire::fixed64)) {
                facts.wall_time = field.get_double();
            } else if (is(field, schema::DebugEvent::debugged_device)) {
                facts.device = read_device(field.get_message());
            } else {
                field.skip();
            }
        }
        return facts;
    });
}

std::string renumber(std::string_view debug_event, const Renumbering& renumbering) {
    using Field = schema::DebugEvent;
    return decoding(debug_event, [&](pbf_reader event) {
        return rewrite(event, [&](pbf_reader& field, pbf_writer& to) {
            if (is(field, Field::execution)) {
                to.add_message(Field::execution, renumber_execution(field.get_message(), renumbering));
            } else if (is(field, Field::graph_execution_trace)) {
                to.add_message(Field::graph_execution_trace, renumber_trace(field.get_message(), renumbering));
            } else {
                return false;
            }
            return true;
        });
    });
}

}  // namespace tpud::recording
