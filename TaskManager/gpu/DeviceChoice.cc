#include "gpu/DeviceChoice.h"

#include "gpu/Device.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <locale>
#include <optional>

namespace ceria::detail {

namespace {

/// The back end that a word is, or has before a colon.
std::optional<Api> api_in(const std::string& word) {
    for (const Api api : all_apis) {
        if (boost::iequals(word.substr(0, word.find(':')), name_of(api), std::locale::classic())) return api;
    }
    return std::nullopt;
}

bool is_chosen(const DeviceInfo& device, std::size_t index, const std::string& word) {
    const std::locale& plain = std::locale::classic();
    if (word.find_first_not_of("0123456789") == std::string::npos) return word == std::to_string(index);
    if (boost::iequals(word, "gpu", plain)) return device.kind == DeviceInfo::Kind::gpu;
    if (boost::iequals(word, "cpu", plain)) return device.kind == DeviceInfo::Kind::cpu;
    return boost::iequals(word, "all", plain) || boost::icontains(device.name, word, plain) ||
           boost::icontains(device.platform, word, plain);
}

std::vector<std::string> words_of(const std::string& choice) {
    std::vector<std::string> words;
    boost::split(words, choice, boost::is_any_of(","));
    for (std::string& word : words) boost::trim(word);
    return words;
}

std::string names_of_apis() {
    std::string names;
    for (const Api api : all_apis) names += fmt::format("{}{}", names.empty() ? "" : " or ", name_of(api));
    return names;
}

/// The GPUs. Where none of those has OpenCL, the other devices follow, so that OpenCL kernels still have one.
std::string default_choice(const std::vector<DeviceInfo>& all) {
    const auto is_gpu = [](const DeviceInfo& device) { return device.kind == DeviceInfo::Kind::gpu; };
    const auto is_opencl_gpu = [&](const DeviceInfo& device) { return is_gpu(device) && runs(device, Api::opencl); };
    return std::ranges::any_of(all, is_opencl_gpu) ? "gpu" : std::ranges::any_of(all, is_gpu) ? "gpu,all" : "all";
}

} // namespace

bool names_no_device(const std::string& choice) {
    return boost::iequals(boost::trim_copy(choice), "none", std::locale::classic());
}

bool names_api(const std::string& choice, Api api) {
    return std::ranges::any_of(words_of(choice), [&](const std::string& word) { return api_in(word) == api; });
}

std::vector<std::size_t> choose_devices(const std::vector<DeviceInfo>& all, const std::string& choice) {
    std::vector<std::size_t> chosen;
    for (const std::string& word : words_of(choice.empty() ? default_choice(all) : choice)) {
        bool matches = boost::iequals(word, "all", std::locale::classic());
        const std::optional<Api> api = api_in(word);
        const std::size_t colon = word.find(':');
        const std::string which = !api ? word : colon == std::string::npos ? "all" : word.substr(colon + 1);
        for (std::size_t i = 0, seen = 0; i < all.size(); ++i) {
            if ((api && !runs(all[i], *api)) || !is_chosen(all[i], seen++, which)) continue;
            matches = true;
            if (std::find(chosen.begin(), chosen.end(), i) == chosen.end()) chosen.push_back(i);
        }
        if (matches) continue;
        std::string listed;
        for (std::size_t i = 0; i < all.size(); ++i)
            listed += fmt::format("{} [{}] {}", i == 0 ? "" : ",", i, all[i].name);
        throw UsageError(fmt::format("the devices setting (CERIA_DEVICES) names \"{}\", but the machine has{}", word,
                                     all.empty() ? " no " + names_of_apis() + " device" : " only" + listed));
    }
    if (chosen.size() > most_devices) chosen.resize(most_devices);
    return chosen;
}

} // namespace ceria::detail
