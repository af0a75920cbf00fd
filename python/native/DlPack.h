#pragma once

#include "Manager.h"

namespace ceria::python {

/// Adds what the package needs to take other libraries' arrays on a card, and to lend them Buffers there.
void bind_dlpack(nb::module_& module, nb::class_<Manager>& manager);

} // namespace ceria::python
