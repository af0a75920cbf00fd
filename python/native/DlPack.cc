#include "DlPack.h"

#include "Arrays.h"

#include <ceria/Error.h>
#include <ceria/cuda.h>

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <vector>

namespace ceria::python {

namespace {

using Storage = detail::UntypedBuffer;

/// What a DLPack capsule had. The producer keeps the memory for as long as this lives.
struct Tensor {
    explicit Tensor(nb::handle capsule) {
        nb::ndarray<> writable;
        is_writable = nb::try_cast(capsule, writable, false);
        if (is_writable) {
            array = nb::ndarray<nb::ro>(writable);
        } else if (!nb::try_cast(capsule, array, false)) {
            throw ArgumentError("__dlpack__() gave no DLPack tensor");
        }
    }

    [[nodiscard]] std::vector<std::int64_t> per_axis(const std::int64_t* first) const {
        return {first, first + array.ndim()};
    }

    nb::ndarray<nb::ro> array;
    bool is_writable = false;
};

/// A Buffer's handle that keeps the tensors whose memory it has. It goes before they do.
struct Adoption {
    std::vector<Tensor> tensors;
    std::shared_ptr<detail::BufferState> handle;
};

/// The package has producers order their work before the legacy default stream, which is always there.
detail::ProgramQueue default_stream(int card) {
    return {CudaStream::backend, nullptr, card};
}

void* pointer_at(std::uintptr_t address) {
    return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}

detail::Bytes bytes_in(const Storage& storage, std::size_t first, std::size_t count) {
    return {storage.data + first, count};
}

/// Ctrl-C cannot end it, since a Buffer that is dropped half-way waits too.
Storage adopt(Manager& manager, int card, std::uintptr_t address, std::size_t bytes, std::vector<Tensor> tensors) {
    const auto adoption = std::make_shared<Adoption>(Adoption{std::move(tensors), nullptr});
    const Manager::Use use(manager);
    const nb::gil_scoped_release release;
    void* data = nullptr;
    adoption->handle = detail::adopt_device_memory(*use, {pointer_at(address)}, bytes, detail::type_of<std::byte>,
                                                   false, default_stream(card), data);
    return {{adoption, adoption->handle.get()}, static_cast<std::byte*>(data)};
}

/// The consumer may pass the array on to other streams, and end its own, without a word. So the end of the view
/// follows the whole card.
nb::object lend(Manager& manager, const Storage& storage, const Range& range, int card, std::uintptr_t stream,
                std::uint8_t code, nb::handle buffer) {
    struct Owner {
        nb::object buffer;
        detail::DeviceHold hold;
    };
    const detail::Argument& elements = range.elements;
    const detail::Bytes bytes = bytes_of(range, "__dlpack__");
    auto owner = std::make_unique<Owner>(Owner{nb::borrow(buffer), {}});
    manager.call([&](TaskManager& /*tasks*/) {
        owner->hold = detail::open_device_view(storage.handle, bytes, elements.type->alignment, elements.is_writable,
                                               {CudaStream::backend, pointer_at(stream), card, true});
    });
    void* const data = owner->hold.spot().memory;
    const nb::capsule keeper(owner.get(), [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
    static_cast<void>(owner.release());

    const auto shape = nb::cast<std::vector<std::size_t>>(range.array.attr("shape"));
    const nb::dlpack::dtype dtype{code, static_cast<std::uint8_t>(8 * elements.type->size), 1};
    const auto describe = [&]<class Array>(Array /*kind*/) {
        return nb::cast(Array(data, shape.size(), shape.data(), keeper, nullptr, dtype, nb::device::cuda::value, card,
                              range.is_fortran ? 'F' : 'C'));
    };
    return elements.is_writable ? describe(nb::ndarray<nb::array_api>())
                                : describe(nb::ndarray<nb::array_api, nb::ro>());
}

} // namespace

void bind_dlpack(nb::module_& module, nb::class_<Manager>& manager) {
    nb::class_<Tensor>(module, "Tensor")
        .def(nb::init<nb::handle>())
        .def_ro("is_writable", &Tensor::is_writable)
        .def_prop_ro("address", [](const Tensor& self) { return reinterpret_cast<std::uintptr_t>(self.array.data()); })
        .def_prop_ro("card", [](const Tensor& self) { return self.array.device_id(); })
        .def_prop_ro("shape", [](const Tensor& self) { return self.per_axis(self.array.shape_ptr()); })
        .def_prop_ro("steps", [](const Tensor& self) { return self.per_axis(self.array.stride_ptr()); })
        .def_prop_ro("dtype", [](const Tensor& self) {
            const nb::dlpack::dtype dtype = self.array.dtype();
            return nb::make_tuple(dtype.code, dtype.bits, dtype.lanes);
        });

    manager.def("adopt", adopt)
        .def("lend", lend)
        .def("card_for",
             [](Manager& self, const Storage& storage) {
                 return self.call(
                     [&](TaskManager& tasks) { return detail::cuda_card_for(tasks, storage.handle.get()); });
             })
        // A view that ends at once: the bytes are the program's latest, and later tasks follow its work on them.
        .def("adopt_again",
             [](Manager& self, const Storage& storage, int card, std::size_t first, std::size_t count) {
                 self.call([&](TaskManager& /*tasks*/) {
                     detail::open_device_view(storage.handle, bytes_in(storage, first, count), 1, true,
                                              default_stream(card));
                 });
             })
        .def("give_back", [](Manager& self, const Storage& storage, int card, std::size_t count) {
            self.call([&](TaskManager& /*tasks*/) {
                detail::give_back_device_memory(storage.handle, bytes_in(storage, 0, count), default_stream(card));
            });
        });
}

} // namespace ceria::python
