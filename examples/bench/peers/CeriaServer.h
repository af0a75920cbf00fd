#pragma once

#include "peers/CeriaOnDevice.h"
#include "peers/Server.h"

#include <ceria/ceria.h>

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace bench {

/// A manager with the kernels of bench_serving, for one back end. A request is a group of tasks on its first device.
class CeriaServer final : public Server {
public:
    enum class Command : std::uint8_t { mark_words, hash_words, keep_hashes, churn_in_place };

    /// Throws if there is no device.
    explicit CeriaServer(Api api);

    [[nodiscard]] ceria::TaskManager& manager() { return manager_; }
    [[nodiscard]] const ceria::DeviceInfo& device() const { return device_; }
    [[nodiscard]] bool on_gpu() const { return device_.kind == ceria::DeviceInfo::Kind::gpu; }
    /// "Ceria, CUDA" or "Ceria, OpenCL".
    [[nodiscard]] const std::string& name() const { return name_; }

    /// The same contender, with a deadline on each task that is too far off to pass. Its name says so.
    Contender with_deadlines(Contender contender);
    /// Spawns a task, with a deadline if the contender that is running has them.
    void spawn(ceria::HTask task) const;

private:
    void spawn_request(ceria::TaskGroup& group, Connection& connection);

    void answer(std::size_t client) override;
    void begin_answer(std::size_t client) override;
    void await_answers(std::vector<std::size_t>& clients) override;

    std::string name_;
    std::optional<Clock::time_point> deadline_;

    // The event loop's queue.
    std::mutex mutex_;
    std::condition_variable has_answers_;
    std::vector<std::size_t> answered_;
    std::exception_ptr error_;

    ceria::TaskManager manager_; ///< After all that its callbacks use.
    ceria::DeviceInfo device_;
};

} // namespace bench
