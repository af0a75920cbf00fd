#include "Trace.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <array>
#include <charconv>

namespace ceria::model {

Planned::Planned(Id id) : std::runtime_error(fmt::format("planned at {}:{}", file_name, id)) {}

Id id_in(std::string_view text) {
    const std::string label = std::string(file_name) + ':';
    const std::size_t at = text.find(label);
    Id id = 0;
    if (at != std::string_view::npos) std::from_chars(text.data() + at + label.size(), text.data() + text.size(), id);
    return id;
}

Id id_of_failed(std::string_view task) {
    return task.starts_with("the loop over") ? 0 : id_in(task);
}

Fault fault_of(const std::exception_ptr& error) {
    using enum Fault::Kind;
    if (!error) return {};
    try {
        std::rethrow_exception(error);
    } catch (const Skipped& skipped) {
        const Fault cause = fault_of(skipped.cause());
        return {cause && !cause.is_skipped ? cause.kind : other, cause.origin, true, skipped.what(), cause.first};
    } catch (const Planned& thrown) {
        return {planned, id_in(thrown.what()), false, {}, error};
    } catch (const Cancelled& thrown) {
        return {cancelled, id_in(thrown.what()), false, {}, error};
    } catch (const Timeout& thrown) {
        return {late, id_in(thrown.what()), false, thrown.what(), error};
    } catch (const OutOfMemory& thrown) {
        return {out_of_memory, id_in(thrown.what()), false, thrown.what(), error};
    } catch (const UsageError& thrown) {
        return {usage, 0, false, thrown.what(), error};
    } catch (const ArgumentError& thrown) {
        return {argument, id_in(thrown.what()), false, thrown.what(), error};
    } catch (const std::exception& thrown) {
        return {other, 0, false, thrown.what(), error};
    }
}

std::string to_string(const Fault& fault) {
    constexpr std::array names{"no error",    "the throw",  "Cancelled",     "Timeout",
                               "OutOfMemory", "UsageError", "ArgumentError", "an unforeseen error"};
    std::string text = fault.is_skipped ? "Skipped for " : "";
    text += names.at(static_cast<std::size_t>(fault.kind));
    if (fault.origin != 0) text += fmt::format(" of #{}", fault.origin);
    return fault.message.empty() ? text : fmt::format("{} [{}]", text, fault.message);
}

} // namespace ceria::model
