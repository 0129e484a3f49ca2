#pragma once

#include "tensix/calls.h"

// An L1 address as the end of a transfer.
template <typename T>
class CoreLocalMem {
public:
    explicit CoreLocalMem(uint32_t address) : address_(address) {}
    uint32_t get_address() const { return address_; }

private:
    uint32_t address_;
};

template <typename T>
struct noc_traits_t;

template <typename T>
struct noc_traits_t<CoreLocalMem<T>> {
    struct args_type {
        uint32_t offset_bytes = 0;
    };
    static uint32_t address(const CoreLocalMem<T>& memory, args_type at, bool, ttl::Site) {
        return memory.get_address() + at.offset_bytes;
    }
};
