#include "api/MachineBackend.h"

#include "cuda/CudaBackend.h"
#include "gpu/DeviceChoice.h"
#include "gpu/SharedCard.h"
#include "opencl/OpenClBackend.h"
#include "support/Process.h"
#include "support/Thread.h"

#include <ceria/Error.h>

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <iterator>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

/// A driver that cannot start its threads ends the process, and a loader that cannot open a file stays without that
/// driver for good. So this throws `OutOfMemory` unless there is room for both.
void check_room_for_drivers() {
    constexpr std::size_t descriptors = 16;
    std::vector<int> opened;
    opened.reserve(descriptors);
    for (int file = 0; opened.size() < descriptors && (file = eventfd(0, EFD_CLOEXEC)) >= 0;) opened.push_back(file);
    for (const int file : opened) close(file);
    if (opened.size() < descriptors)
        throw OutOfMemory("the process has too few file descriptors left to load the devices' drivers");

    // A driver for the CPU starts one for each core. Each counts against the limit for as long as it runs.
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

class MachineBackend final : public Backend {
public:
    explicit MachineBackend(Config config) : config_(std::move(config)) {}

    std::vector<std::unique_ptr<Device>> find_devices() override {
        prepare_to_load_drivers();
        std::vector<std::unique_ptr<Device>> devices;
        std::vector<std::unique_ptr<Exporter>> cards;
        // Each driver takes a few tenths of a second to load. Its threads inherit the cores of the one that loads it.
        run_side_by_side(std::array<std::function<void()>, 2>{[&] { devices = find_opencl_devices(config_); },
                                                              [&] { cards = find_cuda_devices(config_); }});

        for (std::unique_ptr<Device>& device : devices) {
            auto* const opencl = dynamic_cast<Importer*>(device.get());
            const auto twin = std::ranges::find_if(
                cards, [&](const auto& card) { return opencl != nullptr && opencl->card() == card->uuid(); });
            if (twin == cards.end()) continue;
            std::unique_ptr<Exporter> cuda = std::move(*twin);
            cards.erase(twin);
            const bool names_cuda = names_api(config_.devices, Api::cuda);
            const bool can_share = opencl->can_import() && cuda->can_export();
            if (can_share && names_cuda == names_api(config_.devices, Api::opencl)) {
                device =
                    share_card(std::unique_ptr<Importer>(dynamic_cast<Importer*>(device.release())), std::move(cuda));
            } else if (names_cuda) {
                device = std::move(cuda);
            }
        }
        std::ranges::move(cards, std::back_inserter(devices));
        return devices;
    }

private:
    Config config_;
};

} // namespace

std::unique_ptr<Backend> make_machine_backend(const Config& config) {
    return std::make_unique<MachineBackend>(config);
}

} // namespace ceria::detail
