#include "api/MachineBackend.h"

#include "cuda/CudaBackend.h"
#include "gpu/DeviceChoice.h"
#include "gpu/SharedCard.h"
#include "opencl/OpenClBackend.h"
#include "support/Bytes.h"
#include "support/Process.h"
#include "support/Thread.h"

#include <ceria/Error.h>

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

using Devices = std::vector<std::unique_ptr<Device>>;

struct DeviceFinder {
    Devices (*find)(const Config& config);
    std::string (*explain_absence)(); ///< Null if the back end cannot say.
};

/// A row for each row of `api_table`, in the same order.
constexpr std::array device_finders{
    DeviceFinder{find_opencl_devices, nullptr},
    DeviceFinder{find_cuda_devices, why_no_cuda},
};
static_assert(device_finders.size() == api_table.size());

/// A driver that cannot start its threads ends the process, and a loader that cannot open or map a file stays without
/// that driver for good. So this throws `OutOfMemory` unless there is room for all that.
void check_room_for_drivers() {
    constexpr std::size_t descriptors = 16;
    std::vector<int> opened;
    opened.reserve(descriptors);
    for (int file = 0; opened.size() < descriptors && (file = eventfd(0, EFD_CLOEXEC)) >= 0;) opened.push_back(file);
    for (const int file : opened) close(file);
    if (opened.size() < descriptors)
        throw OutOfMemory("the process has too few file descriptors left to load the devices' drivers");

    // A driver with a compiler maps several hundred megabytes.
    constexpr std::size_t addresses = 512 * MiB;
    void* const room = mmap(nullptr, addresses, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) // NOLINT(performance-no-int-to-ptr)
        throw OutOfMemory("the process has too little address space left to load the devices' drivers");
    munmap(room, addresses);

    // A driver for the CPU starts a thread for each core. Each counts against the limit for as long as it runs.
    std::mutex gate;
    std::vector<Thread> threads(std::thread::hardware_concurrency() + 2);
    const std::lock_guard closed(gate);
    for (Thread& thread : threads) thread = Thread([&gate] { const std::lock_guard passing(gate); });
}

/// The first call of a process loads them. Throws if they cannot work here.
void prepare_to_load_drivers() {
    // Reachable, so that leak checkers take it as meant.
    static std::atomic<const Birthplace*> loader{nullptr};
    if (loader == nullptr) {
        check_room_for_drivers();
        auto here = std::make_unique<Birthplace>();
        if (const Birthplace* none = nullptr; loader.compare_exchange_strong(none, here.get()))
            static_cast<void>(here.release());
    }
    if (loader.load()->is_inherited()) {
        throw DeviceError("the drivers were loaded before this process was forked, and do not work in it: fork "
                          "earlier, call exec, or set Config::devices to \"none\"");
    }
}

/// If `later` is another back end's side of a card among `devices`, gives that card the side or sides that `choice`
/// asks for, and returns true.
bool join_sides(Devices& devices, std::unique_ptr<Device>& later, const std::string& choice) {
    auto* const exporter = dynamic_cast<Exporter*>(later.get());
    if (exporter == nullptr) return false;
    for (std::unique_ptr<Device>& device : devices) {
        auto* const importer = dynamic_cast<Importer*>(device.get());
        if (importer == nullptr || importer->card() != exporter->uuid()) continue;
        const bool names_importer = names_api(choice, api_named(importer->info().backend));
        const bool names_exporter = names_api(choice, api_named(exporter->info().backend));
        if (importer->can_import() && exporter->can_export() && names_importer == names_exporter) {
            device = share_card(std::unique_ptr<Importer>(dynamic_cast<Importer*>(device.release())),
                                std::unique_ptr<Exporter>(dynamic_cast<Exporter*>(later.release())));
        } else if (names_exporter) {
            device = std::move(later);
        }
        return true;
    }
    return false;
}

class MachineBackend final : public Backend {
public:
    explicit MachineBackend(Config config) : config_(std::move(config)) {}

    Devices find_devices() override {
        prepare_to_load_drivers();
        if (programs_context_) return find_opencl_devices(config_);
        // Each driver takes a few tenths of a second to load. Its threads inherit the cores of the one that loads it.
        std::array<Devices, device_finders.size()> found;
        std::array<std::function<void()>, device_finders.size()> searches;
        for (std::size_t row = 0; row < found.size(); ++row)
            searches[row] = [&, row] { found[row] = device_finders[row].find(config_); };
        run_side_by_side(searches);

        Devices devices;
        for (Devices& of_one_api : found) {
            for (std::unique_ptr<Device>& device : of_one_api) {
                if (!join_sides(devices, device, config_.devices)) devices.push_back(std::move(device));
            }
        }
        return devices;
    }

private:
    Config config_;
    std::shared_ptr<void> programs_context_ = retain_opencl_context(config_);
};

} // namespace

std::string why_no_device(Api api) {
    const auto explain = device_finders[static_cast<std::size_t>(api)].explain_absence;
    return explain == nullptr ? "" : explain();
}

std::unique_ptr<Backend> make_machine_backend(const Config& config) {
    return std::make_unique<MachineBackend>(config);
}

} // namespace ceria::detail
