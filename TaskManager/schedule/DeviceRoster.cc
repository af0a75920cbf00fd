#include "schedule/DeviceRoster.h"

#include "graph/Bundle.h"

#include <ceria/Error.h>

#include <utility>

namespace ceria::detail {

bool DeviceRoster::await_discovery(Task& task) {
    if (discovery_ == Discovery::done) {
        const auto need = task.function == nullptr ? Setback::Need::vital : Setback::Need::optional;
        if (!setback_.is_worth_a_retry(task.node.serial, need)) return false;
        discovery_ = Discovery::not_started;
    }
    if (std::exchange(discovery_, Discovery::running) == Discovery::not_started) dispatcher_.find_devices();
    waiting_.push_back(&task);
    return true;
}

void DeviceRoster::add(std::unique_ptr<DeviceProxy> proxy) {
    const Places place = device_place(proxies_.size());
    for (const Api api : all_apis) running_[api] |= proxy->apis[api] ? place : 0;
    all_ |= place;
    working_ |= place;
    proxies_.push_back(std::move(proxy));
}

std::vector<Task*> DeviceRoster::end_discovery(Setback setback) {
    discovery_ = Discovery::done;
    setback_ = std::move(setback);
    return std::exchange(waiting_, {});
}

Places DeviceRoster::allowed_for(const Bundle& bundle) const {
    Places allowed = working_;
    for (const Task* member : bundle.one_of_each_command) allowed &= able_to_run(*member);
    return allowed;
}

/// Returns false for a task that its CPU function can run.
bool DeviceRoster::explain_lack(const Task& task) const {
    if (setback_.error) {
        if (task.function != nullptr && is_a<OutOfMemory>(setback_.error)) return false;
        std::rethrow_exception(setback_.error);
    }
    if (task.function != nullptr) return false;
    if (able_to_run(task) == 0) throw no_device_error(task, proxies_.size());
    throw error_in<NoWorker>(task,
                             "every device that it may use is retired until a kernel that ran past its timeout ends");
}

} // namespace ceria::detail
