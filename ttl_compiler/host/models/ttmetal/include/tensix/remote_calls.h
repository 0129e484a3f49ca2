// The part of api/dataflow/dataflow_api.h that reaches other cores, and pointers into L1.
#pragma once

#define tt_l1_ptr
#define FORCE_INLINE inline

namespace ttl::tensix {

struct VirtualCoordinates {
    constexpr uint8_t operator[](uint32_t logical) const { return kFirstVirtual + logical; }
};

// Each core has its own memory behind one address, so a cast from an integer must ask the model.
template <typename To, typename From>
To l1_cast(From&& from, TTL_SITE) {
    if constexpr (std::is_pointer_v<To> && std::is_integral_v<std::remove_reference_t<From>>) {
        return static_cast<To>(l1_pointer(from, 1, site));
    } else {
        return (To)from;
    }
}

}  // namespace ttl::tensix

#pragma GCC diagnostic push
#ifdef __clang__
#pragma clang diagnostic ignored "-Wkeyword-macro"
#endif
#define reinterpret_cast ::ttl::tensix::l1_cast
#pragma GCC diagnostic pop

constexpr ttl::tensix::VirtualCoordinates worker_logical_col_to_virtual_col,
    worker_logical_row_to_virtual_row;

// A loop that polls a word calls this. From its second call on, it waits for that word to change.
inline void invalidate_l1_cache() { ttl::tensix::look_again(); }

inline uint32_t get_semaphore(uint32_t id, TTL_SITE) { return ttl::tensix::semaphore_address(id, site); }

inline uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t l1_address, uint8_t = 0, TTL_SITE) {
    return ttl::tensix::core_address({x, y, x, y}, false, l1_address, site);
}

inline uint64_t get_noc_multicast_addr(uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1,
                                       uint32_t l1_address, uint8_t = 0, TTL_SITE) {
    return ttl::tensix::core_address({x0, y0, x1, y1}, true, l1_address, site);
}

inline void noc_async_write_multicast(uint32_t from, uint64_t to, uint32_t bytes, uint32_t count,
                                      bool linked = false, TTL_NOC, TTL_SITE) {
    ttl::tensix::write_to_cores(from, to, bytes, {true, false, linked, count}, noc, site);
}

inline void noc_async_write_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t bytes, uint32_t count,
                                                   bool linked = false, TTL_NOC, TTL_SITE) {
    ttl::tensix::write_to_cores(from, to, bytes, {true, true, linked, count}, noc, site);
}

inline void noc_semaphore_set_remote(uint32_t from, uint64_t to, TTL_NOC, TTL_SITE) {
    ttl::tensix::write_to_cores(from, to, 4, {}, noc, site);
}

inline void noc_semaphore_set_multicast(uint32_t from, uint64_t to, uint32_t count, bool linked = false,
                                        TTL_NOC, TTL_SITE) {
    noc_async_write_multicast(from, to, 4, count, linked, noc, site);
}

inline void noc_semaphore_set_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t count,
                                                     bool linked = false, TTL_NOC, TTL_SITE) {
    noc_async_write_multicast_loopback_src(from, to, 4, count, linked, noc, site);
}

enum class InlineWriteDst : uint8_t { DEFAULT, L1, REG };

template <InlineWriteDst = InlineWriteDst::DEFAULT>
void noc_inline_dw_write(uint64_t to, uint32_t value, uint8_t bytes = 0xF, TTL_NOC, TTL_SITE) {
    TTL_REQUIRE(bytes == 0xF, site, "the model writes only whole words");
    ttl::tensix::change_word(to, ttl::tensix::Effect::kSet, value, {}, noc, site);
}

inline void noc_semaphore_inc(uint64_t to, uint32_t amount, TTL_NOC, TTL_SITE) {
    ttl::tensix::change_word(to, ttl::tensix::Effect::kAdd, amount, {}, noc, site);
}

inline void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t count, TTL_NOC, TTL_SITE) {
    ttl::tensix::change_word(to, ttl::tensix::Effect::kAdd, amount, {true, false, false, count}, noc, site);
}

inline void noc_semaphore_wait(volatile uint32_t* word, uint32_t value, TTL_SITE) {
    ttl::tensix::wait_for_word(word, value, false, site);
}

inline void noc_semaphore_wait_min(volatile uint32_t* word, uint32_t value, TTL_SITE) {
    ttl::tensix::wait_for_word(word, value, true, site);
}

inline void noc_semaphore_set(volatile uint32_t* word, uint32_t value, TTL_SITE) {
    ttl::tensix::set_word(word, value, site);
}
