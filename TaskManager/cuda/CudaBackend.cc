#include "cuda/CudaBackend.h"

#include "cuda/CudaDevice.h"
#include "gpu/DeviceChoice.h"
#include "program/EmbeddedBuild.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>

namespace ceria::detail {

namespace {

/// Sets `problem` to the cause for which a card, or every card, is left out.
std::vector<std::unique_ptr<Device>> find_cards(const std::filesystem::path& cache_dir, const std::string& choice,
                                                std::string& problem) {
    std::vector<std::unique_ptr<Device>> cards;
    if (!(problem = cu().problem).empty()) return cards;
    // A command's CUDA kernel is preferred to its others. So a card that could not build it is offered only to a
    // program that has brought PTX, or has asked for CUDA.
    const bool needs_compiler = !has_embedded_builds() && !names_api(choice, Api::cuda);
    if (needs_compiler && !(problem = toolkit().problem).empty()) return cards;
    problem = "NVIDIA's driver shows no card";
    int count = 0;
    cu().cuDeviceGetCount(&count);
    for (int index = 0; index < count; ++index) {
        try {
            CUdevice handle = 0;
            CERIA_CU(cuDeviceGet, &handle, index);
            auto card = std::make_unique<CudaDevice>(handle, cache_dir);
            if (needs_compiler && std::ranges::count(toolkit().architectures, card->architecture()) == 0) {
                problem = fmt::format("NVRTC {} does not compile for {} (sm_{}): build Ceria with a toolkit that does",
                                      toolkit().version, card->info().name, card->architecture());
            } else if (card->attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0) {
                problem = fmt::format("the driver has no virtual memory management for {}", card->info().name);
            } else {
                cards.push_back(std::move(card));
            }
        } catch (const Error& error) {
            // One broken card must not hide the others.
            problem = error.what();
        }
    }
    return cards;
}

} // namespace

std::vector<std::unique_ptr<Device>> find_cuda_devices(const Config& config) {
    std::string problem;
    return find_cards(config.cache_dir, config.devices, problem);
}

std::string why_no_cuda() {
    std::string problem;
    return find_cards({}, {}, problem).empty() ? problem : "";
}

} // namespace ceria::detail
