#pragma once

#include "Gate.h"
#include "Program.h"
#include "ScriptedDevice.h"

#include <ceria/TaskManager.h>

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace ceria::model {

detail::Task& task_of(const HTask& handle);

/// A manager as a `Setup` describes it, with the commands registered.
class Machine {
public:
    explicit Machine(const Setup& setup);
    virtual ~Machine() = default;

    // The manager's own calls, unless a subclass stands in for its threads.
    virtual void spawn(HTask& task) { task.spawn(); }
    virtual void wait(const HTask& task) { task.wait(); }
    virtual bool done(const HTask& task) { return task.done(); }
    /// Unlike `done`, it shows the program nothing, and so lifts no mark.
    virtual bool has_ended(const HTask& task);
    virtual void wait_all() { manager_->wait_all(); }
    virtual std::vector<TaskFailure> failures() { return manager_->failures(); }
    virtual Stats stats() { return manager_->stats(); }
    virtual void let_others_work() { std::this_thread::yield(); }

    TaskManager& manager() { return *manager_; }
    /// The same, on a device that this machine has.
    [[nodiscard]] Where existing(Where where) const;
    /// Scripted devices complete no list until the gate opens.
    void stall_until(std::shared_ptr<test::Gate> gate);

private:
    void start_on_real_devices(Config config, const Setup& setup);
    std::unique_ptr<detail::Backend> scripted_backend(const Setup& setup);
    void on_device_call(const std::string& line);

    test::Script script_;
    std::mutex mutex_;
    std::shared_ptr<test::Gate> stall_;
    std::size_t devices_;
    std::unique_ptr<TaskManager> manager_;
};

} // namespace ceria::model
