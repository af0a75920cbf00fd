#include "Invocation.h"

#include "Modes.h"
#include "Text.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

namespace ceria::python {

namespace {

using detail::Mode;
using namespace nb::literals;

/// A function may keep its arrays for ever, so it never gets the library's temporary memory. It gets a NumPy array in
/// its place, and for a reduction that is copied back.
struct StandIn {
    nb::object array;
    std::span<std::byte> bytes;
    std::span<std::byte> original;
};

StandIn stand_in_for(const Range& range, const detail::Call& task, std::size_t parameter) {
    nb::object array = nb::module_::import_("numpy").attr("empty_like")(
        range.array, "order"_a = range.is_fortran ? "F" : "C", "subok"_a = false);
    auto* const data = static_cast<std::byte*>(const_cast<void*>(range_of_array(array).elements.data));
    const std::span<std::byte> original = task.bytes(parameter);
    const std::size_t size = range.elements.type->size;
    const detail::Grid grid = task.grid(parameter, size);
    for (std::size_t row = 0; row < grid.planes * grid.rows; ++row) {
        const std::size_t first = row / grid.rows * grid.plane_ld + row % grid.rows * grid.ld;
        std::memcpy(data + row * grid.cols * size, original.data() + first * size, grid.cols * size);
    }
    return {std::move(array), {data, original.size()}, original};
}

nb::object array_for(const Range& range, const detail::Call& task, std::size_t parameter,
                     std::vector<StandIn>& reductions) {
    const detail::Argument& elements = range.elements;
    if (elements.mode == Mode::scratch)
        return nb::module_::import_("numpy").attr("empty")(elements.count, range.array.attr("dtype"));
    nb::object array;
    if (elements.count == 0 || task.bytes(parameter).data() == elements.data) {
        array = range.array.attr("view")();
    } else {
        StandIn stand_in = stand_in_for(range, task, parameter);
        array = stand_in.array;
        if (elements.mode == Mode::reduce) reductions.push_back(std::move(stand_in));
    }
    if (elements.mode == Mode::in) array.attr("setflags")(false);
    return array;
}

void copy_bytes(std::span<const std::byte> from, std::span<std::byte> to) {
    std::memcpy(to.data(), from.data(), from.size());
}

/// If anything else holds the array, that may be an unfinished child. Then a last child does the copy.
void copy_back(const StandIn& stand_in, Manager& manager, const Site& site) {
    if (Py_REFCNT(stand_in.array.ptr()) == 1) return copy_bytes(stand_in.bytes, stand_in.original);
    const Manager::Use use(manager);
    manager.lend(stand_in.array, [&] {
        return (*use)
            .create_task({copy_bytes, site.file, site.line}, in(stand_in.bytes), overwrite(stand_in.original))
            .spawn();
    });
}

/// Keeps a worker's Python thread state from one task to the next, since making one maps memory. Make it with the GIL.
class KeptThreadState {
public:
    KeptThreadState() = default;
    KeptThreadState(const KeptThreadState&) = delete;
    KeptThreadState& operator=(const KeptThreadState&) = delete;
    ~KeptThreadState() {
        // An interpreter that has begun to exit frees the states itself.
        if (Py_IsInitialized() == 0) return;
        if (const nb::gil_scoped_acquire gil; gil) PyGILState_Release(count_);
    }

private:
    PyGILState_STATE count_ = PyGILState_Ensure();
};

} // namespace

void Invocation::operator()(detail::Call& task) const {
    std::optional<Turnstile::Turn> turn;
    if (is_small) turn.emplace(manager->turnstile);
    const bool has_state = PyGILState_GetThisThreadState() != nullptr;
    const nb::gil_scoped_acquire gil;
    if (!gil) throw UsageError("a Python function cannot run, since the interpreter is exiting");
    if (!has_state) thread_local const KeptThreadState state;
    const auto parts = nb::borrow<nb::tuple>(call);
    try {
        std::vector<StandIn> reductions;
        nb::list passed;
        for (const nb::handle given : nb::borrow<nb::tuple>(parts[1])) {
            const Argument* const argument = as_argument(given);
            if (argument == nullptr) {
                passed.append(given);
            } else if (argument->range.elements.mode != Mode::local) {
                passed.append(array_for(argument->range, task, passed.size(), reductions));
            }
        }
        // What one task sets, such as NumPy's handling of errors, must not reach the next on its worker.
        const nb::object context = nb::steal(PyContext_New());
        if (!context.is_valid()) throw nb::python_error();
        context.attr("run")(parts[0], *passed);
        passed.clear();
        for (const StandIn& stand_in : reductions) copy_back(stand_in, *manager, site);
    } catch (const nb::python_error& raised) {
        const std::string_view path = site.file;
        throw FunctionError(
            raised, fmt::format("task \"{}\" ({}:{})", text_of(parts[2]), path.substr(path.rfind('/') + 1), site.line));
    }
}

} // namespace ceria::python
