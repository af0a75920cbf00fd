#pragma once

/// @file
/// The end of a task or a group as an operation of Boost.Asio's. Only this header needs Boost, 1.74 or later.

#include <ceria/async.h>

#include <boost/asio/async_result.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace ceria {

namespace detail {

/// Keeps a handler's event loop running until the handler has been posted to it.
template <class Handler>
class AsioCompletion {
public:
    explicit AsioCompletion(Handler handler)
        : work_(boost::asio::get_associated_executor(handler)), handler_(std::move(handler)) {}

    /// It leaves nothing of the loop's behind, since that may end as soon as this returns.
    void post(const std::exception_ptr& error) {
        const Work work = *std::exchange(work_, std::nullopt);
        boost::asio::post(work.get_executor(),
                          [handler = std::move(handler_), error]() mutable { std::move(handler)(error); });
    }

private:
    using Work = boost::asio::executor_work_guard<boost::asio::associated_executor_t<Handler>>;

    std::optional<Work> work_;
    Handler handler_;
};

template <class Awaited, class Token>
auto initiate_end_of(Awaited awaited, Token&& token, const char* file, int line) {
    const auto initiation = [awaited, file, line](auto handler) {
        const auto completion = std::make_shared<AsioCompletion<decltype(handler)>>(std::move(handler));
        const auto complete = [completion](const std::exception_ptr& error) { completion->post(error); };
        try {
            then(static_cast<const std::unwrap_reference_t<Awaited>&>(awaited), complete, file, line);
        } catch (...) {
            complete(std::current_exception());
        }
    };
    return boost::asio::async_initiate<Token, void(std::exception_ptr)>(initiation, token);
}

} // namespace detail

/// An asynchronous operation that completes once the task has ended, with the signature `void(std::exception_ptr)`. It
/// is made with `then`, whose errors it also reports so. The handler runs on its own executor, where it may wait and
/// make groups. Asio's cancellation does not reach the task.
template <class Token>
auto async_end_of(HTask task, Token&& token, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return detail::initiate_end_of(std::move(task), std::forward<Token>(token), file, line);
}

/// The same for a group, which the operation ends when it starts.
template <class Token>
auto async_end_of(TaskGroup& group, Token&& token, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return detail::initiate_end_of(std::ref(group), std::forward<Token>(token), file, line);
}

} // namespace ceria
