#include "peers/CeriaServer.h"

#include "Process.h"

#include <span>

namespace bench {

CeriaServer::CeriaServer(Api api)
    : Server(std::pmr::new_delete_resource()), name_(api == Api::cuda ? "Ceria, CUDA" : "Ceria, OpenCL"),
      device_(first_device(manager_)) {
    const std::filesystem::path file =
        own_executable().replace_filename(api == Api::cuda ? "bench_serving.cu" : "bench_serving.cl");
    manager_.gpu_register_task(Command::mark_words, file, "mark_words");
    manager_.gpu_register_task(Command::hash_words, file, "hash_words");
    manager_.gpu_register_task(Command::keep_hashes, file, "keep_hashes");
    manager_.gpu_register_task(Command::churn_in_place, file, "churn_in_place");
    manager_.warm_up();
}

Contender CeriaServer::with_deadlines(Contender contender) {
    contender.name += ", deadlines";
    contender.before = [this, before = contender.before] {
        deadline_ = Clock::now() + std::chrono::hours(1);
        before();
    };
    contender.after = [this, after = contender.after] {
        after();
        deadline_.reset();
    };
    return contender;
}

void CeriaServer::spawn(ceria::HTask task) const {
    if (deadline_) task.set_deadline(*deadline_);
    task.spawn();
}

void CeriaServer::spawn_request(ceria::TaskGroup& group, Connection& connection) {
    using ceria::in;
    using ceria::overwrite;
    const std::uint32_t bytes = connection.bytes;
    const std::span text = std::span(connection.text).first(bytes);
    const std::span reply = std::span(connection.hashes).first(Connection::most_words(bytes));
    const auto starts = manager_.allocate<unsigned char>(bytes);
    const auto hashes = manager_.allocate<std::uint32_t>(bytes);
    const auto kept = manager_.allocate<std::uint32_t>(reply.size());

    const auto launch = [&](Command command, std::size_t items, const auto&... ranges) {
        spawn(group.create_task(command, bytes, ranges...).NDrange({items}, {local_items}).set_cpu(ceria::gpu(0)));
    };
    launch(Command::mark_words, connection.items(), in(text), overwrite(starts));
    launch(Command::hash_words, connection.items(), in(text), in(starts), overwrite(hashes));
    launch(Command::keep_hashes, local_items, in(hashes), overwrite(kept), overwrite(connection.counts));
    spawn(group.create_copy(kept, reply, in(connection.counts[0])));
}

void CeriaServer::answer(std::size_t client) {
    ceria::TaskGroup request(manager_);
    spawn_request(request, connection(client));
    request.wait();
}

void CeriaServer::begin_answer(std::size_t client) {
    ceria::TaskGroup request(manager_);
    spawn_request(request, connection(client));
    request.then([this, client](const std::exception_ptr& error) {
        {
            const std::lock_guard lock(mutex_);
            answered_.push_back(client);
            if (error) error_ = error;
        }
        has_answers_.notify_one();
    });
}

void CeriaServer::await_answers(std::vector<std::size_t>& clients) {
    std::unique_lock lock(mutex_);
    has_answers_.wait(lock, [&] { return !answered_.empty(); });
    if (error_) std::rethrow_exception(error_);
    clients.insert(clients.end(), answered_.begin(), answered_.end());
    answered_.clear();
}

} // namespace bench
