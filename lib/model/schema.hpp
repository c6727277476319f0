#pragma once

/// Field ids in a compiled package, a namespace for each table. A union takes two: its kind, then its table.
namespace tpud::model::schema {

namespace package {
constexpr int min_runtime_version = 0, multi_executable = 1, virtual_chip_id = 5;
}
namespace multi_executable {
constexpr int executables = 0;
}
namespace executable {
constexpr int batch_size = 3, scratch_bytes = 4, chunks = 5, parameters = 6, hints = 7, inputs = 8, outputs = 9,
              type = 13, caching_token = 14;
}
namespace chunk {
constexpr int bitstream = 0, link_fields = 1;
}
namespace link_field {
constexpr int offset_bit = 1;
}
namespace hints {
constexpr int list = 0, complete = 1;
}
namespace hint {
constexpr int kind = 0, body = 1, direction = 2;
}
namespace dma_hint {
constexpr int meta = 0, offset = 1, size = 2;
}
namespace instruction_hint {
constexpr int chunk = 0;
}
namespace interrupt_hint {
constexpr int number = 0;
}
namespace meta {
constexpr int buffer = 0, batch = 1, name = 2;
}
namespace layer {
constexpr int name = 0, size_bytes = 1, y = 2, x = 3, z = 4, numerics = 5, data_type = 6, body = 8, execution_count = 9,
              shape = 11;
}
namespace numerics {
constexpr int zero_point = 0, scale = 1;
}
namespace output_layer {
constexpr int tiling = 0, shape_info = 2;
}
namespace tiling {
constexpr int y_tile = 0, x_tile = 1, tile_offset = 2, x_offset = 3, y_local = 4, x_row_size = 5;
}
namespace shape_info {
constexpr int slices = 0, slice_offsets = 1;
}
namespace slice {
constexpr int shape = 0, strides = 1;
}
namespace shape {
constexpr int dimensions = 0;
}

}  // namespace tpud::model::schema
