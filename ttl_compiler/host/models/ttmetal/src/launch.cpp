// Reads the launch that targets/ttmetal/runner.py describes, and answers a kernel's questions about it.
#include <cstdlib>

#include "core.h"
#include "ttl/runner.h"

namespace ttl::tensix {
namespace {

Program read_program(Launch& launch) {
    Program program{};
    Chip& chip = program.chip;
    chip.column = launch.number();
    chip.dram_read_alignment = launch.number();
    auto& [dram, read, write, l1, core_read, core_write, multicast, linked] = chip.rates;
    for (double* rate : {&dram, &read, &write, &l1, &core_read, &core_write, &multicast, &linked}) {
        *rate = std::atof(launch.text());
    }
    for (Cycles* time : {&chip.local_latency, &chip.far_latency, &chip.hop_latency}) *time = launch.number();
    for (unsigned& size : chip.torus) size = launch.number();
    chip.has_accumulator_fault = launch.number();
    chip.masks_each_face = launch.number();
    program.grid_x = launch.number();
    program.grid_y = launch.number();
    program.wide_dst = launch.number();
    program.full_sync = launch.number();
    program.fidelity_phases = launch.number();
    for (const uint32_t page_bytes : launch.words()) {
        const Region& region = launch.regions[program.tensors.size()];
        const uint32_t pages = region.size / page_bytes;
        program.tensors.push_back({region.data, pages, page_bytes, launch.number() != 0});
    }
    program.output_pages = launch.number();
    program.written = launch.regions.back().data;
    program.semaphores = launch.words();
    program.scratch_bytes = launch.number();
    program.buffers.resize(launch.number());
    for (BufferSpec& buffer : program.buffers) {
        buffer.label = launch.text();
        buffer.id = launch.number();
        buffer.capacity = launch.number();
        buffer.page_bytes = launch.number();
        buffer.format = static_cast<Format>(launch.number());
        buffer.direct = launch.number();
    }
    program.kernels.resize(launch.number());
    uint8_t next_noc = 0;
    unsigned next_lane = 0;
    for (KernelSpec& kernel : program.kernels) {
        running.kernel = kernel.file = launch.text();
        kernel.main = reinterpret_cast<void (*)()>(find_symbol(launch.text(), "ttl_kernel_entry"));
        kernel.is_compute = launch.number();
        kernel.noc = kernel.is_compute ? 0 : next_noc++;
        kernel.lane = next_lane;
        next_lane += kernel.is_compute ? kUnits : 1;
        kernel.common_arguments = launch.words();
    }
    return program;
}

}  // namespace

uint32_t core_x() { return this_core->x; }
uint32_t core_y() { return this_core->y; }
uint8_t own_noc() { return this_core->kernel->noc; }

uint32_t runtime_argument(size_t index, bool common, Site site) {
    TTL_REQUIRE(common, site, "get_arg_val(%zu): the launch has only common runtime arguments", index);
    const std::vector<uint32_t>& arguments = this_core->kernel->common_arguments;
    TTL_REQUIRE(index < arguments.size(), site,
                "get_common_arg_val(%zu): the kernel has %zu common runtime arguments", index,
                arguments.size());
    return arguments[index];
}

}  // namespace ttl::tensix

void ttl::run_model(Launch& launch) {
    static const tensix::Program program = tensix::read_program(launch);
    tensix::run_grid(program);
}
