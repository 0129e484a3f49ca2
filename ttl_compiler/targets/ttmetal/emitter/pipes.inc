// A destination posts by adding to a semaphore on the source: 1 << 24, and its block's address over 16. In a
// multicast all add to one semaphore, and only the first gives the address. Once all have posted, the source
// writes the block and then sets their semaphore `arrival`. The two take one channel, and so keep their order.
struct Pipe {
    uint8_t x, y, left, top, right, bottom;
    uint32_t posts, arrival;
    bool is_multicast;
};

constexpr uint32_t kOnePost = 1 << 24;

inline uint32_t semaphore(uint32_t number) {
    return $semaphore;
}

inline volatile tt_l1_ptr uint32_t* semaphore_pointer(uint32_t number) {
    return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(semaphore(number));
}

inline uint64_t on_core(uint32_t x, uint32_t y, uint32_t address) {
    return get_noc_addr(worker_logical_col_to_virtual_col[x], worker_logical_row_to_virtual_row[y], address);
}

inline uint64_t on_destinations(const Pipe& pipe, uint32_t address) {
    const uint32_t x0 = worker_logical_col_to_virtual_col[pipe.left];
    const uint32_t y0 = worker_logical_row_to_virtual_row[pipe.top];
    const uint32_t x1 = worker_logical_col_to_virtual_col[pipe.right];
    const uint32_t y1 = worker_logical_row_to_virtual_row[pipe.bottom];
    // NoC 1 flows the other way.
    return noc_index == 0 ? get_noc_multicast_addr(x0, y0, x1, y1, address)
                          : get_noc_multicast_addr(x1, y1, x0, y0, address);
}

inline uint32_t take_turn(uint32_t& counter, uint32_t turns) {
    const uint32_t turn = counter;
    counter = turn + 1 == turns ? 0 : turn + 1;
    return turn;
}

[[gnu::noinline]] inline void pipe_post(const Pipe& pipe, uint32_t address) {
    const uint32_t columns = pipe.right - pipe.left + 1;
    const uint32_t place =
        (get_absolute_logical_y() - pipe.top) * columns + get_absolute_logical_x() - pipe.left;
    noc_semaphore_set(semaphore_pointer(pipe.arrival), 0);
    noc_semaphore_inc(on_core(pipe.x, pipe.y, semaphore(pipe.posts + (pipe.is_multicast ? 0 : place))),
                      kOnePost + (pipe.is_multicast && place > 0 ? 0 : address / 16));
}

inline void pipe_wait(uint32_t arrival) { noc_semaphore_wait(semaphore_pointer(arrival), 1); }

// Gives the address that a semaphore's posts have left in it, and makes it ready for the next ones.
inline uint32_t take_address(uint32_t posts) {
    volatile tt_l1_ptr uint32_t* sum = semaphore_pointer(posts);
    const uint32_t address = *sum % kOnePost * 16;
    noc_semaphore_set(sum, 0);
    return address;
}

// The block is free when this returns. Semaphore 0 holds the 1 that it sends as a flag.
[[gnu::noinline]] inline void pipe_send(const Pipe& pipe, uint32_t block, uint32_t bytes) {
    const uint32_t columns = pipe.right - pipe.left + 1, count = columns * (pipe.bottom - pipe.top + 1);
    if (pipe.is_multicast) {
        const uint32_t x = get_absolute_logical_x(), y = get_absolute_logical_y();
        noc_semaphore_wait_min(semaphore_pointer(pipe.posts), count * kOnePost);
        const uint64_t to = on_destinations(pipe, take_address(pipe.posts));
        const uint64_t flags = on_destinations(pipe, semaphore(pipe.arrival));
        if (pipe.left <= x && x <= pipe.right && pipe.top <= y && y <= pipe.bottom) {
            noc_async_write_multicast_loopback_src(block, to, bytes, count, true);
            noc_async_writes_flushed();
            noc_semaphore_set_multicast_loopback_src(semaphore(0), flags, count);
        } else {
            noc_async_write_multicast(block, to, bytes, count, true);
            noc_async_writes_flushed();
            noc_semaphore_set_multicast(semaphore(0), flags, count);
        }
        return;
    }
    for (uint32_t place = 0; place < count; ++place) {
        noc_semaphore_wait_min(semaphore_pointer(pipe.posts + place), kOnePost);
    }
    for (uint32_t place = 0; place < count; ++place) {
        const uint32_t x = pipe.left + place % columns, y = pipe.top + place / columns;
        noc_async_write(block, on_core(x, y, take_address(pipe.posts + place)), bytes);
        noc_async_writes_flushed();
        noc_semaphore_set_remote(semaphore(0), on_core(x, y, semaphore(pipe.arrival)));
    }
}

