#pragma once

#include "Gate.h"
#include "Program.h"
#include "ScriptedDevice.h"

#include <ceria/TaskManager.h>

#include <memory>
#include <mutex>

namespace ceria::model {

/// A manager as a `Setup` describes it, with the commands registered.
class Machine {
public:
    explicit Machine(const Setup& setup);

    TaskManager& manager() { return *manager_; }
    /// The same, on a device that this machine has.
    [[nodiscard]] Where existing(Where where) const;
    /// Scripted devices complete no list until the gate opens.
    void stall_until(std::shared_ptr<test::Gate> gate);

private:
    std::unique_ptr<detail::Backend> scripted_backend(const Setup& setup);
    void on_device_call(const std::string& line);

    test::Script script_;
    std::mutex mutex_;
    std::shared_ptr<test::Gate> stall_;
    std::size_t devices_;
    std::unique_ptr<TaskManager> manager_;
};

} // namespace ceria::model
