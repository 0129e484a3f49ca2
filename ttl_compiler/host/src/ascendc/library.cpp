#include "api/library.h"

#include "floats.h"

namespace ttl::ascend {
namespace {

constexpr uint64_t kLeastPass = 256;

// The vendor promises nothing past the largest half.
float up_to_limit(float x) { return std::fabs(x) <= 65504 ? x : NAN; }
float below_limit(float x) { return std::fabs(x) < 65504 ? x : NAN; }

template <float (*domain)(float), math::Function* function>
void within(const float* in, float* out, size_t count) {
    each<domain>(in, out, count);
    function(out, out, count);
}

// The tanh approximation, written with an exponential.
float gelu(float x) { return x / (1 + std::exp(-1.5957691216f * (x + 0.044715f * x * x * x))); }
float floor(float x) { return std::floor(x); }
float ceil(float x) { return std::ceil(x); }
float trunc(float x) { return std::trunc(x); }
float frac(float x) { return x - std::trunc(x); }
float sign(float x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }

struct Function {
    const char* name;
    // Scratch per byte of input, from asc-devkit's impl/adv_api/tiling/{math,activation}/.
    uint64_t float_scratch;
    uint64_t half_scratch;
    bool in_place;
    uint64_t steps;  // How many basic calls it is priced as: an assumption.
    math::Function* value;
};

// In the order of `Library`.
constexpr Function kFunctions[] = {
    {"Tanh", 1, 4, false, 10, math::tanh},
    {"Sigmoid", 1, 1, false, 7, math::sigmoid},
    {"Gelu", 3, 6, true, 15, each<gelu>},
    {"Erf", 3, 8, false, 25, math::erf},
    {"Silu", 0, 0, false, 6, math::silu},
    {"Sin", 3, 8, false, 30, within<up_to_limit, math::sin>},
    {"Cos", 3, 8, false, 30, within<up_to_limit, math::cos>},
    {"Tan", 4, 10, false, 30, within<below_limit, math::tan>},
    {"Asin", 2, 6, false, 30, math::asin},
    {"Acos", 2, 6, false, 30, math::acos},
    {"Atan", 5, 12, false, 30, math::atan},
    {"Floor", 0, 2, false, 5, each<floor>},
    {"Ceil", 1, 2, false, 5, each<ceil>},
    {"Trunc", 1, 2, true, 5, each<trunc>},
    {"Frac", 0, 4, false, 5, each<frac>},
    {"Sign", 3, 3, false, 5, each<sign>},
};

}  // namespace

void library(Library which, Type type, Local dst, Local src, const AscendC::LocalTensor<uint8_t>* tmp,
             uint32_t count, Site site) {
    const Function& function = kFunctions[static_cast<int>(which)];
    const VectorCall call(function.name, site);
    call.require_floating(type);
    const uint64_t bytes = uint64_t{count} * size_of(type);
    const Span source{"src", src, bytes}, result{"dst", dst, bytes};
    const uint64_t factor = type == Type::Float ? function.float_scratch : function.half_scratch;
    const uint64_t least = (which == Library::Gelu ? function.float_scratch : factor) * kLeastPass;
    const uint64_t wanted = factor * std::max(bytes, kLeastPass);
    const uint64_t scratch = call.use_scratch(tmp, least, wanted, {source, result});
    // With less scratch than it wants, the function works in several passes.
    const uint64_t passes = scratch == 0 ? 1 : (wanted + scratch - 1) / scratch;
    call.charge(function.steps * (cost::vector_pass(count * sizeof(float)) + passes * cost::kVectorStart));
    const void* from = call.read(source);
    void* to = call.write(result);
    function.in_place ? call.require_same_or_apart(result, source) : call.require_apart(result, source);
    map(type, to, from, count, function.value);
}

}  // namespace ttl::ascend
