// A tile is four faces of 16 by 16 elements.
inline uint32_t in_tile(uint32_t row, uint32_t column) {
    return row % 32 / 16 * 512 + column % 32 / 16 * 256 + row % 16 * 16 + column % 16;
}

// Moves element `number` of a tensor of `height` by `width` matrices to (i, j) of a block that is `across` tiles
// wide. Two pages stay in `staging`. `recent` and `older` say which, as 2 * (page + 1) + slot.
template <typename T, typename Tensor>
inline void gather_element(const Tensor& tensor, uint64_t number, uint32_t height, uint32_t width, uint32_t block,
                           uint32_t i, uint32_t j, uint32_t across, uint32_t staging, uint32_t& recent,
                           uint32_t& older) {
    const uint32_t line = number / width, row = line % height, column = number % width;
    const uint32_t page = (line / height * ((height + 31) / 32) + row / 32) * ((width + 31) / 32) + column / 32;
    if (recent / 2 != page + 1) {
        uint32_t wanted = older;
        if (wanted / 2 != page + 1) {
            wanted = 2 * (page + 1) + 1 - recent % 2;
            noc_async_read_page(page, tensor, staging + wanted % 2 * 4096);
            noc_async_read_barrier();
        }
        older = recent;
        recent = wanted;
    }
    const uint32_t from = staging + recent % 2 * 4096 + in_tile(row, column) * sizeof(T);
    const uint32_t to = block + ((i / 32 * across + j / 32) * 1024 + in_tile(i, j)) * sizeof(T);
    *reinterpret_cast<volatile tt_l1_ptr T*>(to) = *reinterpret_cast<volatile tt_l1_ptr T*>(from);
}

