#include "schedule/Stragglers.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

/// About what the rest of a list of requests takes, with its copies.
constexpr float straggler_seconds = 80e-6F;
/// The `Pacer` blames a kernel for some of its list's time too, so its figure proves less.
constexpr float long_list_seconds = 4 * straggler_seconds;
/// Any more would mostly wait for a queue.
constexpr std::size_t most_stragglers = 16;

std::size_t groups_in(const Binding& binding) {
    return binding.shape.items() / binding.shape.group_size();
}

/// Whether it needs nothing but a launch, which may run beside any other.
bool is_plain_launch(const Task& task, const Binding& binding) {
    const Signature& kernel = binding.kernel->signature;
    return !task.has_extras && task.booking.cost == nullptr && binding.kernel->native == nullptr &&
           binding.form == Form::rewritten && !binding.is_trial && !kernel.has_attachments &&
           !kernel.shares_variables && !kernel.may_await_groups;
}

/// Such a successor could follow it at once in a list.
bool leads_to_kernel(const Task& task) {
    return std::ranges::any_of(task.node.successors,
                               [](const Edge& edge) { return edge.task->may_use_device() && !edge.task->is_copy; });
}

} // namespace

bool Stragglers::judge(const Task& task, const Binding& binding, const TaskList& open) {
    if (const Group* const last = std::exchange(last_group_, task.group); last != nullptr && last != task.group)
        several_until_ = open.number + most_lists_sent;
    // Writing and packing a long list take longer than such a kernel does.
    if (open.number >= several_until_ || size() == most_stragglers || open.tasks() >= short_list_tasks ||
        open.is_traced || !is_plain_launch(task, binding) || groups_in(binding) > most_groups_)
        return false;
    const KernelTime& time = *binding.load.time;
    const std::size_t bytes_a_group = task.extent / groups_in(binding);
    const bool is_long = static_cast<float>(bytes_a_group) >= long_bytes_of(time) ||
                         std::min(time.seconds, time.earlier_seconds) >= long_list_seconds;
    return is_long && !leads_to_kernel(task);
}

std::unique_ptr<Straggler> Stragglers::make(Task& task, const Binding& binding) {
    auto straggler = std::make_unique<Straggler>();
    straggler->device = static_cast<std::uint16_t>(task.node.device);
    straggler->task = &task;
    straggler->time = binding.load.time;
    straggler->bytes_a_group = task.extent / groups_in(binding);
    return straggler;
}

/// It takes time to grow with bytes, and corrects the estimate only as far as the answer proves it wrong.
std::unique_ptr<Straggler> Stragglers::remove(const Straggler& straggler) {
    if (!straggler.error) {
        KernelTime& time = *straggler.time;
        const auto bytes_if_it_took = [&](float seconds) {
            return static_cast<float>(straggler.bytes_a_group + 1) * straggler_seconds / seconds;
        };
        time.long_group_bytes = long_bytes_of(time);
        if (straggler.most_seconds < straggler_seconds)
            time.long_group_bytes = std::max(time.long_group_bytes, bytes_if_it_took(straggler.most_seconds));
        if (straggler.least_seconds > straggler_seconds)
            time.long_group_bytes = std::min(time.long_group_bytes, bytes_if_it_took(straggler.least_seconds));
        time.earlier_seconds = 0;
    }
    const auto place = std::ranges::find(unanswered_, &straggler, &std::unique_ptr<Straggler>::get);
    std::unique_ptr<Straggler> owned = std::move(*place);
    unanswered_.erase(place);
    return owned;
}

} // namespace ceria::detail
