#include "Arrays.h"

#include "Text.h"

#include <ceria/Box.h>
#include <ceria/Error.h>
#include <ceria/detail/Foreign.h>

#include <boost/container/static_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <complex>
#include <string_view>

namespace ceria::python {

namespace {

using detail::Type;

template <class T>
constexpr Type named(std::string_view name) {
    Type type = detail::type_of<T>;
    type.name = name;
    return type;
}

// Messages call the types what NumPy calls them. The integers are in the order of their sizes.
constexpr std::array signed_types{named<std::int8_t>("int8"), named<std::int16_t>("int16"),
                                  named<std::int32_t>("int32"), named<std::int64_t>("int64")};
constexpr std::array unsigned_types{named<std::uint8_t>("uint8"), named<std::uint16_t>("uint16"),
                                    named<std::uint32_t>("uint32"), named<std::uint64_t>("uint64")};
constexpr Type bool_type = named<bool>("bool");
constexpr Type float32 = named<float>("float32");
constexpr Type float64 = named<double>("float64");
constexpr Type complex64 = named<std::complex<float>>("complex64");
constexpr Type complex128 = named<std::complex<double>>("complex128");
// The library converts no `half`, so to it this is no number.
constexpr Type float16{.scalar = detail::Scalar::f16, .alignment = 2, .size = 2, .name = "float16"};

bool is_instance(nb::handle object, PyObject* type) {
    return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type)) != 0;
}

/// A class of NumPy's, which is never released.
PyObject* numpy_class(const char* name) {
    return nb::object(nb::module_::import_("numpy").attr(name)).release().ptr();
}

[[noreturn]] void refuse_dtype(nb::handle object) {
    throw ArgumentError(fmt::format("a task takes numbers of up to 64 bits, complex ones, or structs of those, in the "
                                    "machine's byte order, and not the dtype {}",
                                    text_of(object.attr("dtype"))));
}

/// What an array or a NumPy scalar says of itself through the buffer protocol.
class Description : public Py_buffer {
public:
    explicit Description(nb::handle object) : Py_buffer{}, object_(object) {
        if (PyObject_GetBuffer(object.ptr(), this, PyBUF_RECORDS_RO) == 0) return;
        PyErr_Clear();
        refuse_dtype(object);
    }
    Description(const Description&) = delete;
    Description& operator=(const Description&) = delete;
    ~Description() { PyBuffer_Release(this); }

    [[nodiscard]] const Type& type() const {
        std::string_view code = format;
        if (code.starts_with('=') || code.starts_with(std::endian::native == std::endian::little ? '<' : '>'))
            code.remove_prefix(1);
        const int size_rank = std::countr_zero(static_cast<std::size_t>(itemsize));
        if (code == "f") return float32;
        if (code == "d") return float64;
        if (code == "e") return float16;
        if (code == "?") return bool_type;
        if (code == "Zf") return complex64;
        if (code == "Zd") return complex128;
        if (code.size() == 1 && code.find_first_of("bhilq") == 0) return signed_types.at(size_rank);
        if (code.size() == 1 && code.find_first_of("BHILQ") == 0) return unsigned_types.at(size_rank);
        const nb::object dtype = object_.attr("dtype");
        if (!code.starts_with('T') || itemsize == 0 || nb::cast<bool>(dtype.attr("hasobject")) ||
            !nb::cast<bool>(dtype.attr("isnative")))
            refuse_dtype(object_);
        return detail::Foreign::struct_type(itemsize);
    }

private:
    nb::handle object_;
};

/// In elements.
struct Axis {
    std::size_t size;
    std::size_t step;
};

[[noreturn]] void refuse_strides(nb::handle array, const char* cause) {
    throw ArgumentError(fmt::format("no tile or box can name an array of shape {} with strides {}, since {}: copy it "
                                    "with numpy.ascontiguousarray",
                                    text_of(array.attr("shape")), text_of(array.attr("strides")), cause));
}

/// The fewest axes that reach the elements, from the fastest on. The first has a step of 1.
boost::container::static_vector<Axis, 3> axes_of(Range& range, const Description& array) {
    boost::container::static_vector<Axis, PyBUF_MAX_NDIM> given;
    for (int d = array.ndim; d-- > 0;) {
        if (array.shape[d] == 1) continue;
        if (array.strides[d] <= 0) refuse_strides(range.array, "it runs backwards or repeats elements");
        if (array.strides[d] % array.itemsize != 0)
            refuse_strides(range.array, "a stride is no whole number of elements");
        given.push_back(
            {static_cast<std::size_t>(array.shape[d]), static_cast<std::size_t>(array.strides[d] / array.itemsize)});
    }
    range.is_fortran = !given.empty() && given.front().step > given.back().step;
    if (range.is_fortran) std::reverse(given.begin(), given.end());

    boost::container::static_vector<Axis, 3> axes{{1, 1}};
    for (const Axis& axis : given) {
        Axis& inner = axes.back();
        if (axis.step == inner.size * inner.step) {
            inner.size *= axis.size;
        } else if (axis.step < inner.size * inner.step) {
            refuse_strides(range.array, "its rows overlap, or are in neither C nor Fortran order");
        } else if (axes.size() == 3 || axis.step % inner.step != 0) {
            refuse_strides(range.array, "it is no block of an array of three dimensions");
        } else {
            axes.push_back(axis);
        }
    }
    return axes;
}

/// How many elements come before the first in the array that it was cut from. Tiles that agree on where rows begin
/// are cheaper to order.
std::size_t index_in_base(const Range& range) {
    const nb::object base = range.array.attr("base");
    Py_buffer whole;
    if (PyObject_GetBuffer(base.ptr(), &whole, PyBUF_ANY_CONTIGUOUS) != 0) {
        PyErr_Clear();
        return 0;
    }
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(range.elements.data) - reinterpret_cast<std::uintptr_t>(whole.buf);
    const bool is_inside = offset < static_cast<std::size_t>(whole.len);
    PyBuffer_Release(&whole);
    return is_inside ? offset / range.elements.type->size : 0;
}

detail::Grid grid_of(std::span<const Axis> axes, std::size_t index) {
    const auto corner = [](std::size_t at, std::size_t size, std::size_t room) {
        return at % room + size <= room ? at % room : 0;
    };
    const std::size_t ld = axes[1].step;
    const std::size_t col = corner(index, axes[0].size, ld);
    if (axes.size() == 2) {
        const detail::Grid grid{axes[1].size, axes[0].size, ld, col};
        detail::locate_tile(grid.rows * ld, 0, grid);
        return grid;
    }
    const std::size_t height = axes[2].step / ld;
    return detail::locate_box(axes[2].size * axes[2].step, {ld, height, axes[2].size},
                              {col, corner(index / ld, axes[1].size, height), 0},
                              {axes[0].size, axes[1].size, axes[2].size}, __FILE__, __LINE__)
        .grid;
}

void take_integer(nb::handle object, Number& room, detail::Argument& value) {
    int overflow = 0;
    room.integer = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    value.type = &signed_types.back();
    if (overflow == 0) return;
    room.natural = PyLong_AsUnsignedLongLong(object.ptr());
    value.type = &unsigned_types.back();
    if (PyErr_Occurred() == nullptr) return;
    PyErr_Clear();
    throw ArgumentError("an integer must fit in 64 bits");
}

} // namespace

// The lookups below have no guard of C++'s, since an import may let another thread in while this one holds the guard.

bool is_array(nb::handle object) {
    static constinit PyObject* ndarray = nullptr;
    if (ndarray == nullptr) ndarray = numpy_class("ndarray");
    return is_instance(object, ndarray);
}

Range range_of_array(nb::handle array) {
    const Description description(array);
    const Type& type = description.type();
    Range range{nb::borrow(array), {description.buf, description.len / type.size, &type}};
    range.elements.is_writable = description.readonly == 0;
    if (description.len == 0) return range;
    if (reinterpret_cast<std::uintptr_t>(description.buf) % type.alignment != 0)
        throw ArgumentError(fmt::format("the array's address is not aligned for {}: copy it", type.name));
    const auto axes = axes_of(range, description);
    if (axes.size() > 1) range.elements.grid = grid_of({axes.data(), axes.size()}, index_in_base(range));
    return range;
}

Range range_on_card(nb::handle array) {
    Range range{nb::borrow(array), {nullptr, 0, &float32}};
    range.elements.is_writable = range.is_on_card = true;
    return range;
}

std::span<const std::byte> bytes_of(const Range& range, const char* call) {
    const detail::Argument& elements = range.elements;
    if (elements.grid.ld != 0)
        throw UsageError(fmt::format("{}() needs adjacent elements: call it on whole rows of the Buffer", call));
    return {static_cast<const std::byte*>(elements.data), elements.count * elements.type->size};
}

detail::Argument value_of(nb::handle object, Number& room) {
    static constinit PyObject* numpy_scalar = nullptr;
    if (numpy_scalar == nullptr) numpy_scalar = numpy_class("generic");
    detail::Argument value{&room, 1};
    if (PyFloat_Check(object.ptr())) {
        room.real = PyFloat_AS_DOUBLE(object.ptr());
        value.type = &float64;
    } else if (PyBool_Check(object.ptr())) {
        room.truth = object.is(Py_True);
        value.type = &bool_type;
    } else if (PyLong_Check(object.ptr())) {
        take_integer(object, room, value);
    } else if (PyComplex_Check(object.ptr())) {
        room.complex = PyComplex_AsCComplex(object.ptr());
        value.type = &complex128;
    } else if (is_instance(object, numpy_scalar)) {
        const Description scalar(object);
        // A date gives its bytes.
        if (scalar.ndim != 0) refuse_dtype(object);
        value.data = scalar.buf;
        value.type = &scalar.type();
    } else {
        throw ArgumentError(
            fmt::format("a kernel's value is a number or a NumPy scalar, not a {}", Py_TYPE(object.ptr())->tp_name));
    }
    return value;
}

} // namespace ceria::python
