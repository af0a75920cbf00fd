#include "Info.h"

#include "Cache.h"
#include "Format.h"
#include "Machine.h"
#include "api/MachineBackend.h"
#include "api/Settings.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>

namespace tool {

namespace {

using namespace ceria;
using namespace ceria::detail;
using Json = nlohmann::ordered_json;

Json limits_of(Device& device, Api api) {
    try {
        const DeviceLimits limits = device.open(api);
        return {{"max_allocation", limits.max_allocation},
                {"local_memory", limits.local_memory},
                {"max_group_size", limits.max_group_size},
                {"max_local", limits.max_local},
                {"works_in_place", limits.works_in_place}};
    } catch (const Error& error) {
        return {{"error", error.what()}};
    }
}

Json devices_of(const Machine& machine) {
    Json devices = Json::array();
    for (std::size_t index = 0; index < machine.devices.size(); ++index) {
        const DeviceInfo& info = machine.devices[index]->info();
        const auto chosen = std::ranges::find(machine.chosen, index);
        Json limits = Json::object();
        for (const Api api : all_apis) {
            if (runs(info, api)) limits[name_of(api)] = limits_of(*machine.devices[index], api);
        }
        devices.push_back(
            {{"index", index},
             {"name", info.name},
             {"platform", info.platform},
             {"kind", info.kind == DeviceInfo::Kind::gpu   ? "gpu"
                      : info.kind == DeviceInfo::Kind::cpu ? "cpu"
                                                           : "other"},
             {"memory", info.memory},
             {"used_as",
              chosen == machine.chosen.end() ? Json() : Json(fmt::format("gpu({})", chosen - machine.chosen.begin()))},
             {"limits", limits}});
    }
    return devices;
}

Json backends_of(const Machine& machine) {
    Json backends = Json::object();
    for (const Api api : all_apis) {
        const auto devices =
            std::ranges::count_if(machine.devices, [&](const auto& device) { return runs(device->info(), api); });
        std::vector<std::string> notes;
        if (api == Api::opencl) {
            notes = why_no_opencl_gpu(machine);
        } else if (devices == 0) {
            const std::string cause = why_no_device(api);
            notes.push_back(cause.empty()
                                ? fmt::format("A card is there. CERIA_DEVICES={} gives it to {} in place of OpenCL.",
                                              boost::to_lower_copy(std::string(name_of(api))), name_of(api))
                                : cause + '.');
        }
        backends[name_of(api)] = {{"devices", devices}, {"notes", notes}};
    }
    return backends;
}

Json settings_of(const Config& config) {
    std::vector<std::string> folders(config.kernel_path.begin(), config.kernel_path.end());
    return {{"cpu_workers", config.cpu_workers},
            {"devices", config.devices},
            {"device_memory", config.device_memory},
            {"cache_dir", config.cache_dir.string()},
            {"kernel_path", fmt::format("{}", fmt::join(folders, ":"))},
            {"pipeline", config.pipeline},
            {"fuse", config.fuse},
            {"zero_copy", config.zero_copy},
            {"check", config.check},
            {"trace", config.trace.string()}};
}

void print_backends(Output& output, const Json& backends) {
    output.write("\nBack ends\n");
    for (const auto& [name, backend] : backends.items()) {
        output.print("  {}: {}\n", name, count_text(backend["devices"], "device"));
        for (const Json& entry : backend["notes"]) {
            // A second line is a command to copy.
            const std::string note = entry;
            const std::size_t end = note.find('\n');
            output.write(paragraph("    ", printable(note.substr(0, end))));
            if (end != std::string::npos) output.print("      {}\n", printable(note.substr(end + 1)));
        }
    }
}

void print_devices(Output& output, const Json& devices) {
    output.write(devices.empty() ? "\nDevices\n  None.\n" : "\nDevices\n");
    const auto text = [](const Json& value) { return printable(value.get<std::string>()); };
    for (const Json& device : devices) {
        output.print("  {}: {}, {}\n    Kind {}, with {}, on {}\n", device["index"].get<std::size_t>(),
                     text(device["name"]),
                     device["used_as"].is_null() ? "not in use" : "in use as " + text(device["used_as"]),
                     text(device["kind"]), bytes_text(device["memory"]), text(device["platform"]));
        for (const auto& [api, limits] : device["limits"].items()) {
            if (limits.contains("error")) {
                output.print("    {}: it does not open: {}\n", api, text(limits["error"]));
                continue;
            }
            output.print("    {}: ranges to {}, work-groups to {} ({}), local memory {}{}\n", api,
                         bytes_text(limits["max_allocation"]), count_text(limits["max_group_size"], "item"),
                         fmt::join(limits["max_local"].get<std::vector<std::size_t>>(), " by "),
                         bytes_text(limits["local_memory"]), limits["works_in_place"] ? ", works in place" : "");
        }
    }
}

void print_settings(Output& output, const Json& settings) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, value] : settings.items()) {
        std::string variable = "CERIA_" + name;
        std::ranges::transform(variable, variable.begin(), [](unsigned char letter) { return std::toupper(letter); });
        const char* const given = std::getenv(variable.c_str());
        const std::string text = value.is_string()    ? value.get<std::string>()
                                 : value.is_boolean() ? (value ? "1" : "0")
                                                      : value.dump();
        rows.push_back({variable, given != nullptr && *given != '\0' ? "set" : "default", text});
    }
    output.print("\nSettings\n{}", table("<<<", rows));
}

} // namespace

void print_info(Output& output, bool as_json) {
    const Config config;
    check_settings(config);
    const Machine machine(config);
    const CacheUse cache = cache_use(config.cache_dir);
    const Json info{
        {"version", CERIA_VERSION},
        {"backends", backends_of(machine)},
        {"devices", devices_of(machine)},
        {"workers", {{"cpu", config.cpu_workers}, {"devices", machine.chosen.size()}}},
        {"settings", settings_of(config)},
        {"cache", {{"programs", cache.programs}, {"cost_tables", cache.cost_tables}, {"bytes", cache.bytes}}}};
    if (as_json) {
        output.print("{}\n", info.dump(2, ' ', false, Json::error_handler_t::replace));
    } else {
        output.print("Ceria {}, with {} and {} in use\n", CERIA_VERSION, count_text(config.cpu_workers, "CPU worker"),
                     count_text(machine.chosen.size(), "device"));
        print_backends(output, info["backends"]);
        print_devices(output, info["devices"]);
        print_settings(output, info["settings"]);
        output.write("\n");
        print_cache(output, config.cache_dir);
    }
    output.flush();
    if (!machine.problem.empty()) throw UsageError(machine.problem);
}

} // namespace tool
