#include "problems/Requests.h"

#include "problems/Arrays.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace bench {
namespace {

constexpr unsigned char bad_byte = 255;

} // namespace

double percentile(std::vector<double> values, double share) {
    std::ranges::sort(values);
    return values.at(static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size()))) - 1);
}

std::size_t Connection::items() const {
    return (bytes + local_items - 1) / local_items * local_items;
}

Requests::Requests(std::size_t count) : latencies_(count) {
    constexpr std::size_t different_texts = 401; // A prime, so that no two clients send the same texts in step.
    std::mt19937 random(1);                      // NOLINT(cert-msc32-c,cert-msc51-cpp): every run has the same texts
    while (samples_.size() < std::min(count, different_texts)) {
        const double shrinkage = std::pow(1000.0, std::uniform_real_distribution(0.0, 1.0)(random));
        std::vector<unsigned char> text(static_cast<std::size_t>(Connection::most_bytes / shrinkage));
        for (unsigned char& byte : text)
            byte = static_cast<unsigned char>(random() % 6 == 0 ? ' ' : 'a' + random() % 26);
        if (samples_.size() % 100 == 37) text[text.size() / 2] = bad_byte;
        samples_.emplace_back(Sample{std::move(text)}).hash_words();
    }
}

void Requests::Sample::hash_words() {
    for (auto word = text.begin(); word != text.end();) {
        const auto end = std::find(word, text.end(), ' ');
        if (std::find(word, end, bad_byte) != end) {
            ++bad_words;
        } else if (word != end) {
            std::uint32_t hash = 2166136261U;
            for (; word != end; ++word) hash = (hash ^ *word) * 16777619U;
            hashes.push_back(hash | 1U);
        }
        word = end == text.end() ? end : end + 1;
    }
}

void Requests::reset() {
    right_replies_ = 0;
}

void Requests::receive(std::size_t request, Connection& connection) const {
    connection.received = Clock::now();
    const Sample& sample = sample_of(request);
    connection.request = request;
    connection.bytes = static_cast<std::uint32_t>(sample.text.size());
    std::copy(sample.text.begin(), sample.text.end(), connection.text.data());
    // The connection's previous reply must not pass for this one.
    connection.counts[0] = UINT32_MAX;
    connection.hashes[0] = 0;
}

void Requests::reply(const Connection& connection) {
    latencies_[connection.request] =
        std::chrono::duration<double, std::micro>(Clock::now() - connection.received).count();
    const Sample& sample = sample_of(connection.request);
    if (connection.counts[0] == sample.hashes.size() && connection.counts[1] == sample.bad_words &&
        std::equal(sample.hashes.begin(), sample.hashes.end(), connection.hashes.begin()))
        right_replies_.fetch_add(1, std::memory_order_relaxed);
}

double Requests::least_up() const {
    std::size_t bytes = 0;
    for (std::size_t request = 0; request < count(); ++request) bytes += sample_of(request).text.size();
    return static_cast<double>(bytes);
}

double Requests::least_down() const {
    std::size_t words = 0;
    for (std::size_t request = 0; request < count(); ++request) words += 2 + sample_of(request).hashes.size();
    return static_cast<double>(words * sizeof(std::uint32_t));
}

} // namespace bench
