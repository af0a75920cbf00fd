#include "cuda/Probe.h"

#include "cuda/Numbers.h"
#include "cuda/PtxKernels.h"
#include "program/HeldPointers.h"
#include "program/LineMap.h"

#include <ceria/Error.h>

#include <boost/core/demangle.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

namespace ceria::detail {

namespace {

/// From CUDA 13 on, their vectors of four also come with a stated alignment, as `double4_32a`.
constexpr std::array wide_scalars{Scalar::i64, Scalar::u64, Scalar::f64};

constexpr std::string_view templates = R"(
template <int, int, int, int, int, int, int, class, class> struct ceria__parameter;
struct ceria__end;
template <class T, class = void> struct ceria__layout { enum { size = 0, alignment = 1 }; };
template <class T> struct ceria__layout<T, decltype(void(sizeof(T)))> {
    enum { size = sizeof(T), alignment = alignof(T) };
};
template <class T, bool = __is_enum(T)> struct ceria__kind;
template <class T> struct ceria__many { enum { scalar = ceria__kind<T>::scalar, is_number = 0 }; };
// Complex numbers and arrays in the style of the standard library are made of their `value_type`.
template <class T> auto ceria__parts(T* x, int) -> decltype(void(x->imag()), ceria__many<typename T::value_type>());
template <class T> auto ceria__parts(T* x, long) -> decltype(void(x->fill((*x)[x->max_size()])), ceria__many<typename T::value_type>());
struct ceria__opaque { enum { scalar = 0, is_number = 0 }; };
ceria__opaque ceria__parts(...);
template <class T, bool> struct ceria__kind : decltype(::ceria__parts((T*)0, 0)) {};
template <class T> struct ceria__is_pointer { enum { value = 0 }; };
template <class T> struct ceria__is_pointer<T*> { enum { value = 1 }; };
template <class T> struct ceria__is_pointer<T* __restrict__> { enum { value = 1 }; };
template <class T> struct ceria__kind<T, true> : ceria__kind<__underlying_type(T)> {};
template <class T, size_t N> struct ceria__kind<T[N], false> : ceria__many<T> {};
template <class Whole, class T, int is_pointer, int is_const> struct ceria__describe {
    using type = ceria__parameter<ceria__is_pointer<T>::value, is_pointer, is_const, ceria__kind<T>::scalar,
                                  ceria__kind<T>::is_number, ceria__layout<T>::size, ceria__layout<T>::alignment,
                                  Whole, ceria__end>;
};
template <class T> struct ceria__of : ceria__describe<T, T, 0, 0> {};
template <class T> struct ceria__of<T*> : ceria__describe<T*, T, 1, 0> {};
template <class T> struct ceria__of<const T*> : ceria__describe<const T*, T, 1, 1> {};
template <class T> struct ceria__of<volatile T*> : ceria__describe<volatile T*, T, 1, 0> {};
template <class T> struct ceria__of<const volatile T*> : ceria__describe<const volatile T*, T, 1, 1> {};
template <int I, class First, class... Rest> struct ceria__nth : ceria__nth<I - 1, Rest...> {};
template <class First, class... Rest> struct ceria__nth<0, First, Rest...> : ceria__of<First> {};
// Deduction passes over functions of the same name that return a value, such as the built-in `norm`.
template <int I, class... P> typename ceria__nth<I, P...>::type* ceria__pick(void (*)(P...));
template <class> __device__ char ceria__probe;
struct __half;
)";

/// Takes a number and the comma after it off the front of `text`.
std::uint32_t take_field(std::string_view& text) {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc()) throw BuildError("the compiler's description of a kernel's parameter cannot be read");
    text.remove_prefix(std::min<std::size_t>(end - text.data() + 2, text.size()));
    return number;
}

/// The template arguments in a probe's symbol, and whatever follows them.
std::string fields_of(const std::string& symbol) {
    constexpr std::string_view opening = "ceria__parameter<";
    const std::string name = boost::core::demangle(symbol.c_str());
    const std::size_t start = name.find(opening);
    return start == std::string::npos ? "" : name.substr(start + opening.size());
}

/// The templates, which go before the source.
std::string probe_prelude() {
    std::string text(templates);
    const auto specialise = [&](std::string_view type, Scalar scalar, int is_number) {
        text += fmt::format("template <> struct ceria__kind<{}> {{ enum {{ scalar = {}, is_number = {} }}; }};\n", type,
                            static_cast<int>(scalar), is_number);
    };
    for (const CudaNumber& number : cuda_numbers) {
        specialise(number.name, number.scalar, 1);
        for (int width = 1; !number.vector.empty() && width <= 4; ++width)
            specialise(fmt::format("struct {}{}", number.vector, width), number.scalar, 0);
        if (number.vector.empty() || std::ranges::count(wide_scalars, number.scalar) == 0) continue;
        for (const char* alignment : {"16a", "32a"})
            specialise(fmt::format("struct {}4_{}", number.vector, alignment), number.scalar, 0);
    }
    return text;
}

KernelParameter read_probe(const std::string& symbol) {
    const std::string fields = fields_of(symbol);
    std::string_view rest = fields;
    take_field(rest); // Whether it is like `float**`.
    KernelParameter parameter;
    parameter.space = take_field(rest) != 0 ? AddressSpace::global : AddressSpace::value;
    parameter.is_const = take_field(rest) != 0;
    parameter.type.scalar = static_cast<Scalar>(take_field(rest));
    parameter.type.is_number = take_field(rest) != 0;
    parameter.type.size = take_field(rest);
    parameter.type.alignment = take_field(rest);
    parameter.declaration = rest.substr(0, rest.find(", ceria__end"));
    return parameter;
}

/// The variable that points to the probe of one parameter.
std::string answer_name(const Signature& kernel, std::size_t parameter) {
    return fmt::format("ceria__answer{}_{}", parameter, kernel.symbol);
}

/// A kernel's questions stand under this file name, so that an error in them shows whose they are.
std::string question_label(const Signature& kernel) {
    return fmt::format("<probe of {}>", kernel.symbol);
}

std::string questions_about(const Signature& kernel, std::size_t parameters) {
    std::string text = line_directive(1, question_label(kernel));
    for (std::size_t i = 0; i < parameters; ++i) {
        text += pointer_line(answer_name(kernel, i),
                             fmt::format("ceria__probe<decltype(ceria__pick<{}>(&{}))>", i, kernel.name));
    }
    return text;
}

void read_answers(const PtxModule& answers, Signature& kernel, std::size_t parameters) {
    std::set<std::size_t> nested;
    for (std::size_t i = 0; i < parameters; ++i) {
        const std::string symbol = target_symbol(answers, answer_name(kernel, i));
        kernel.parameters.push_back(read_probe(symbol));
        if (fields_of(symbol).starts_with('1') && nested.empty()) nested = {i};
    }
    if (!nested.empty()) kernel.why_not_run = holds_pointers(kernel, nested);
}

} // namespace

void probe_parameters(const PtxCompiler& compile, const std::string& text, const PtxModule& module,
                      std::span<Signature> kernels) {
    std::vector<Signature*> asked;
    for (Signature& kernel : kernels) asked.push_back(&kernel);
    std::string ptx;
    while (ptx.empty() && !asked.empty()) {
        std::string questions;
        for (const Signature* kernel : asked)
            questions += questions_about(*kernel, module.parameter_count(kernel->symbol));
        try {
            ptx = compile(probe_prelude().append(text).append(questions));
        } catch (const BuildError& error) {
            const auto is_blamed = [&](const Signature* one) { return contains(error.what(), question_label(*one)); };
            // With none to blame, the templates themselves do not suit the source or its options.
            if (std::erase_if(asked, is_blamed) == 0) asked.clear();
        }
    }
    const PtxModule answers(ptx);
    for (Signature& kernel : kernels) {
        if (std::ranges::count(asked, &kernel) != 0) {
            read_answers(answers, kernel, module.parameter_count(kernel.symbol));
        } else {
            read_parameters(module, kernel);
        }
    }
}

std::string pointer_line(std::string_view variable, std::string_view target) {
    return fmt::format("__device__ auto* {} = &{};\n", variable, target);
}

std::string target_symbol(const PtxModule& module, std::string_view variable) {
    const auto found = std::ranges::find(module.variables(), variable, &PtxModule::Variable::symbol);
    if (found == module.variables().end() || found->initialiser.empty())
        throw BuildError(fmt::format("the compiler's PTX lacks the variable {}", variable));
    return std::string(ptx_words(found->initialiser).back());
}

} // namespace ceria::detail
