// What each way of calling the kernels checks first: the tensors' shapes, and that the device is large enough.
// CANN may build it as C++11.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tiling/platform/platform_ascendc.h"

namespace launch_host {

using Sizes = std::vector<int64_t>;
using Platform = platform_ascendc::PlatformAscendC;

// offset + factor * a variable, whose value the call's tensors give.
struct Size {
  explicit Size(int64_t fixed, int64_t times = 0, int which = 0) : offset(fixed), factor(times), variable(which) {}
  int64_t offset, factor;
  int variable;
};

// A graph that is being built has these for a size, and for a whole shape, that it does not know yet.
constexpr int64_t kUnknown = -1, kUnknownRank = -2;

class Call {
 public:
  explicit Call(int64_t most) : most_(most) {}

  // The first thing that was wrong, or nothing.
  const std::string& Problem() const { return problem_; }

  int64_t Value(int variable) const { return values_.count(variable) != 0 ? values_.at(variable) : kUnknown; }

  void SetSize(int64_t size) {
    if (size < 0 || size > most_) Refuse("size is " + Text(size) + ", but must be from 0 to " + Text(most_));
    values_[0] = size;
  }

  void Match(const std::string& name, const Sizes& got, const std::vector<Size>& wanted) {
    if (got == Sizes{kUnknownRank}) return;
    bool fits = got.size() == wanted.size();
    for (size_t axis = 0; fits && axis < got.size(); ++axis) {
      const Size& size = wanted[axis];
      if (got[axis] == kUnknown) continue;
      const int64_t value = size.factor == 0 ? 0 : (got[axis] - size.offset) / size.factor;
      fits = value >= 0 && value <= most_ && got[axis] == size.offset + size.factor * value;
      if (fits && size.factor != 0) fits = values_.emplace(size.variable, value).first->second == value;
    }
    if (fits) return;
    std::string has, must;
    for (int64_t size : got) has += (has.empty() ? "" : ", ") + Text(size);
    for (const Size& size : wanted) must += (must.empty() ? "" : ", ") + Text(size);
    const std::string limit = must.find('N') == std::string::npos ? "" : ", with N up to " + Text(most_);
    Refuse(name + " has the shape [" + has + "], but must have [" + must + "]" + limit);
  }

  Sizes Shape(const std::vector<Size>& wanted) const {
    Sizes sizes;
    for (const Size& size : wanted) {
      const int64_t value = size.factor == 0 ? 0 : Value(size.variable);
      sizes.push_back(value == kUnknown ? kUnknown : size.offset + size.factor * value);
    }
    return sizes;
  }

  // The blocks of a kernel that shares its work among however many it gets, up to `most`.
  uint32_t SharedBlocks(const Platform* platform, bool is_cube, uint32_t most, uint64_t ub_bytes) {
    return std::min(most, Cores(platform, is_cube, ub_bytes));
  }

  // The blocks of a kernel whose split is fixed. None waits for another, so fewer cores take them in turn.
  uint32_t FixedBlocks(const Platform* platform, uint32_t blocks, uint64_t ub_bytes) {
    Cores(platform, false, ub_bytes);
    return blocks;
  }

 private:
  uint32_t Cores(const Platform* platform, bool is_cube, uint64_t ub_bytes) {
    if (platform == nullptr) {
      Refuse("CANN does not say what device this is");
      return 0;
    }
    const uint32_t cores = is_cube ? platform->GetCoreNumAic() : platform->GetCoreNumAiv();
    uint64_t ub_size = 0;
    platform->GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub_size);
    if (cores == 0) Refuse(std::string("this device has no ") + (is_cube ? "cube" : "vector") + " cores");
    if (ub_size < ub_bytes) {
      Refuse("the kernel was compiled for " + std::to_string(ub_bytes) + " bytes of UB, but this device has " +
             std::to_string(ub_size) + ": give ttl-compile its --chip");
    }
    return cores;
  }

  void Refuse(const std::string& problem) {
    if (problem_.empty()) problem_ = problem;
  }

  static std::string Text(int64_t number) { return std::to_string(number); }

  std::string Text(const Size& size) const {
    const int64_t known = Shape({size})[0];
    if (known != kUnknown) return Text(known);
    return (size.factor == 1 ? "" : Text(size.factor)) + "N" + (size.offset == 0 ? "" : "+" + Text(size.offset));
  }

  int64_t most_;
  std::map<int, int64_t> values_;
  std::string problem_;
};

}  // namespace launch_host
