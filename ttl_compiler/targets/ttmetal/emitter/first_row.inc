// Reads only the first row of a tile, which lies in two faces of 16 by 16 elements.
template <typename T, typename Tensor>
inline void read_first_row(uint32_t page, const Tensor& tensor, uint32_t tile) {
    const uint64_t source = tensor.get_noc_addr(page);
    noc_async_read(source, tile, 16 * sizeof(T));
    noc_async_read(source + 256 * sizeof(T), tile + 256 * sizeof(T), 16 * sizeof(T));
}

