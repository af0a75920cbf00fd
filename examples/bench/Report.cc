#include "Report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace bench {

using Json = nlohmann::ordered_json;

namespace {

Json summary(const Series& series, double first_median) {
    const auto extremes = std::minmax_element(series.samples.begin(), series.samples.end());
    return {{"name", series.name},
            {"median", series.median()},
            {"min", *extremes.first},
            {"max", *extremes.second},
            {"ratio", first_median > 0 ? Json(series.median() / first_median) : Json()},
            {"samples", series.samples}};
}

std::string figure(const Json& number) {
    if (number.is_null()) return "-";
    const auto value = number.get<double>();
    return value < 100 ? fmt::format("{:#.3g}", value) : fmt::format("{:.0f}", value);
}

std::string_view verdict(const Json& met) {
    if (met.is_null()) return "for a GPU";
    return met.get<bool>() ? "met" : "MISSED";
}

} // namespace

Json to_json(std::string_view workload, const Row& row) {
    Json contenders = Json::array();
    for (const Series& series : row.series) contenders.push_back(summary(series, row.series.front().median()));
    Json targets = Json::array();
    for (const Target& target : row.targets) {
        targets.push_back(
            Json{{"text", target.text}, {"value", target.value}, {"met", target.met ? Json(*target.met) : Json()}});
    }
    return {{"workload", workload},     {"title", row.title}, {"place", row.place}, {"unit", row.unit},
            {"contenders", contenders}, {"targets", targets}, {"notes", row.notes}};
}

std::string to_text(const Json& row) {
    const auto text = [](const Json& object, const char* key) { return object.at(key).get<std::string>(); };
    const auto line = [](const auto&... cells) { return fmt::format("  {:<36}{:>9}{:>9}{:>9}{:>9}\n", cells...); };

    std::string lines = fmt::format("{}: {}\n", text(row, "workload"), text(row, "title"));
    lines += line(fmt::format("({})", text(row, "unit")), "median", "min", "max", "ratio");
    for (const Json& one : row.at("contenders")) {
        lines += line(text(one, "name"), figure(one.at("median")), figure(one.at("min")), figure(one.at("max")),
                      figure(one.at("ratio")));
    }
    for (const Json& target : row.at("targets")) {
        lines += fmt::format("  target: {}: {}, {}\n", text(target, "text"), figure(target.at("value")),
                             verdict(target.at("met")));
    }
    for (const Json& note : row.at("notes")) lines += fmt::format("  note: {}\n", note.get<std::string>());
    return lines;
}

} // namespace bench
