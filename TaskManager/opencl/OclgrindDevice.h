#pragma once

#include "gpu/Device.h"

#include <memory>

namespace ceria::detail {

/// The same device, with all its calls made on one thread, and none while another such device makes one.
///
/// Oclgrind 21.10 is not thread-safe. With `--uninitialized` it also crashes if a command runs on a thread other than
/// the one that made the context. Tickets need no such care, since it runs their commands when they are flushed.
std::unique_ptr<Device> confine_for_oclgrind(std::unique_ptr<Device> device);

} // namespace ceria::detail
