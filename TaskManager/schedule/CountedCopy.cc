#include "schedule/CountedCopy.h"

#include "program/CopySource.h"
#include "support/Types.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace ceria::detail {

bool settle_count(Task& copy, Graph& graph, DataMover& mover) {
    role::CountedCopy& role = *copy.as<role::CountedCopy>();
    if (role.is_settled) return true;
    Access& source = copy.accesses[CopyArgument::from];
    const Access& count = copy.accesses[CopyArgument::count];
    if (copy.node.wait_for_predecessors() || !mover.gather_within(copy, count.region())) return false;
    role.is_settled = true;

    const std::size_t elements = source.bytes / role.element_size;
    std::uint64_t wanted = 0;
    if (!copy_value(*count.type, count.contents(), type_of<std::uint64_t>, &wanted) || wanted > elements) {
        copy.error = std::make_exception_ptr(
            error_in<ArgumentError>(copy, fmt::format("its count is {}, but its ranges have {} elements",
                                                      number_text(*count.type, count.contents()), elements)));
        return true;
    }
    const std::size_t bytes = wanted * role.element_size;
    copy.is_empty = bytes == 0;
    if (copy.is_empty) return true;
    copy.global = {round_up(bytes / source.type->size, copy_group)};
    // An inspection keeps the ranges as they were spawned, and a twin counts on its carrier's size.
    const auto is_twin = [](const Access& access) { return access.twin != Access::no_twin; };
    if (bytes < source.bytes && !source.has_particulars() && copy.inspection() == nullptr &&
        std::ranges::none_of(copy.accesses, is_twin))
        role.unread = graph.shorten_read(copy, source, bytes);
    return true;
}

void restore_source(Task& copy) {
    if (const std::optional<Access> unread = std::exchange(copy.as<role::CountedCopy>()->unread, std::nullopt))
        Graph::restore_read(copy, copy.accesses[CopyArgument::from], *unread);
}

} // namespace ceria::detail
