// The Tensix model as the headers under api/ see it. It is built once, into the runner.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>

#include "ttl/fault.h"

// The last parameter of every call that can fault.
#define TTL_SITE ::ttl::Site site = ::ttl::Site::here()

// The tile formats that the model has, with their real values.
enum class DataFormat : uint8_t {
    Float32 = 0,
    Float16_b = 5,
    Bfp8_b = 6,
    Bfp4_b = 7,
    Int32 = 8,
    UInt32 = 24,
    UInt8 = 30
};

namespace ckernel {
enum class EltwiseBinaryType { ELWMUL, ELWADD, ELWSUB };
enum class EltwiseBinaryReuseDestType { NONE, DEST_TO_SRCA, DEST_TO_SRCB };
enum class BroadcastType { NONE, COL, ROW, SCALAR };
enum class PoolType { SUM, AVG, MAX, MIN };
enum class ReduceDim { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
}  // namespace ckernel

namespace ttl::tensix {

// launch.cpp
uint32_t core_x();
uint32_t core_y();
uint8_t own_noc();
uint32_t runtime_argument(size_t index, bool common, Site);

// core.cpp
void signpost(const char* name, bool begins, Site);

// buffers.cpp
void reserve_back(uint32_t cb, uint32_t tiles, Site);
void push_back(uint32_t cb, uint32_t tiles, Site);
void wait_front(uint32_t cb, uint32_t tiles, Site);
void pop_front(uint32_t cb, uint32_t tiles, Site);
bool can_reserve(uint32_t cb, uint32_t tiles, Site);
bool can_wait(uint32_t cb, uint32_t tiles, Site);
uint32_t read_pointer(uint32_t cb, Site);
uint32_t write_pointer(uint32_t cb, Site);
uint32_t tile_bytes(uint32_t cb, Site);
void print_element(uint32_t cb, uint32_t tile, uint32_t row, uint32_t column, Site);

// noc.cpp. A NoC address is an L1 address of this core, or has a tensor, a page and an offset in it, or is
// marked as one of other cores.
constexpr uint64_t kCoreAddress = uint64_t{1} << 63;
constexpr int kTensorShift = 52, kPageShift = 20;
uint64_t open_tensor(uint32_t base_address, uint32_t page_bytes, Site);
void start_read(uint64_t from, uint32_t to, uint32_t bytes, uint8_t noc, Site);
void start_write(uint32_t from, uint64_t to, uint32_t bytes, uint8_t noc, Site);
void read_barrier(uint8_t noc, Site);
void flush_writes(uint8_t noc, Site);
void write_barrier(uint8_t noc, Site);
void atomic_barrier(uint8_t noc, Site);

// remote.cpp. Virtual coordinates start where Wormhole's do.
constexpr uint32_t kFirstVirtual = 18, kVirtualCoordinates = 100;
struct Cast {
    bool is_multicast = false, includes_sender = false, is_linked = false;
    uint32_t count = 1;
};
enum class Effect : uint8_t { kCopy, kSet, kAdd };
uint64_t core_address(const uint32_t (&corners)[4], bool is_multicast, uint32_t l1_address, Site);
uint32_t semaphore_address(uint32_t id, Site);
void write_to_cores(uint32_t from, uint64_t to, uint32_t bytes, Cast, uint8_t noc, Site);
void change_word(uint64_t to, Effect, uint32_t value, Cast, uint8_t noc, Site);
void* l1_pointer(uint32_t address, uint32_t bytes, Site);
void look_again();
void wait_for_word(const volatile uint32_t* word, uint32_t value, bool or_more, Site);
void set_word(volatile uint32_t* word, uint32_t value, Site);

// What an init loads into the unpacker and the FPU, and what an op needs to find there.
struct FpuMode {
    enum Family { kNone, kCopy, kBroadcast, kTranspose, kBinary, kReduce, kMatmul } family = kNone;
    ckernel::EltwiseBinaryType op{};
    ckernel::BroadcastType broadcast{};
    ckernel::EltwiseBinaryReuseDestType reuse{};
    ckernel::PoolType pool{};
    ckernel::ReduceDim dim{};
    uint32_t transpose = 0, columns = 1, rows = 1, row_stride = 1;
};

// engine.cpp
enum class Port { kSrcA, kSrcB, kPack };
void full_init(uint32_t src_a, uint32_t src_b, uint32_t out, FpuMode, Site);
void drain_queues();
void short_init(FpuMode, uint32_t cb, bool accumulate, Site);
void reduce_uninit();
void switch_format(Port, uint32_t cb, Site);
void switch_formats(uint32_t src_a, uint32_t src_b, Site);
void switch_integers(bool src_a, bool src_b, Site);
bool same_format(Port, uint32_t old_cb, uint32_t new_cb, Site);
void set_l1_accumulation(bool on);
void acquire_dst(Site);
void commit_dst(Site);
void wait_dst(Site);
void release_dst(Site);
void pack(uint32_t slot, uint32_t cb, bool in_order, uint32_t tile, Site);

// fpu.cpp
void load(FpuMode, uint32_t cb, uint32_t tile, uint32_t slot, Site);
void binary(FpuMode, uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t slot, Site);
void binary_with_dst(FpuMode, uint32_t cb, uint32_t tile, uint32_t slot, Site);
void reduce(FpuMode, uint32_t cb, uint32_t scaler, uint32_t tile, uint32_t scaler_tile, uint32_t slot, Site);
void matmul_tile(uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t slot, Site);
void matmul(FpuMode, uint32_t a, uint32_t b, uint32_t a_tile, uint32_t b_tile, uint32_t slot, Site);

// sfpu.cpp. Each op is a row of the table there, and `init` is the call that must have come last.
struct SfpuOp;
struct SfpuOperands {
    uint32_t out, in[3];
    uint32_t scalar_bits = 0;
};
void sfpu_init(const char* init);
void sfpu(const SfpuOp&, const char* init, const SfpuOperands&, Site);

// sfpu_reduce.cpp
void sfpu_reduce_init(ckernel::PoolType);
void sfpu_reduce(ckernel::PoolType, DataFormat, ckernel::ReduceDim, uint32_t slot, uint32_t columns,
                 uint32_t rows, Site);

}  // namespace ttl::tensix
