#include "worker/serving.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <latch>
#include <mutex>

#include "base/random.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

// Each thread warms its copy itself, since some runtimes keep a pool for each thread that calls.
constexpr Duration copy_warm_up = 20ms;
constexpr int fewest_warm_up_calls = 3;

// No thread generates the requests. A free copy takes the next one, and waits if that is not due
// yet, so a slow model cannot hold back the arrivals.
class RequestQueue {
 public:
  struct Request {
    std::int64_t number = 0;
    Duration due{};
  };

  RequestQueue(const Traffic& traffic, const Calls& first)
      : traffic_(traffic), clock_(first.clock), responses_(first.times), arrivals_(traffic.seed) {}

  // The queue's time stands still for `pause`, in which a copy has read its next sample.
  std::optional<Request> take(Duration pause) {
    const std::scoped_lock turn(mutex_);
    const Duration now = clock_.now();
    Block& block = served_.responses;
    if (block.calls == 0) {
      block.start = now;
      next_due_ = traffic_.backlog > 0ns ? now - traffic_.backlog : now + gap();
    } else if (!is_closed_) {
      block.start += pause;
      next_due_ += pause;
    }
    if (!traffic_.per_s) next_due_ = now;
    const bool is_time_up = std::max(next_due_, now) >= block.start + traffic_.duration;
    if (!is_closed_ && ((is_time_up && block.calls >= traffic_.min_requests) ||
                        block.calls == std::ssize(responses_))) {
      is_closed_ = true;
      served_.backlog = std::max(now - next_due_, 0ns);
      block.end = is_time_up ? std::max(now, block.start + traffic_.duration) : now;
    }
    if (is_closed_) return std::nullopt;
    return Request{block.calls++, std::exchange(next_due_, next_due_ + gap())};
  }

  void answer(const Request& request, Duration start, Duration end) {
    const std::scoped_lock turn(mutex_);
    responses_[request.number] = end - request.due;
    served_.busy += end - start;
    served_.responses.end = std::max(served_.responses.end, end);
  }

  void close() {
    const std::scoped_lock turn(mutex_);
    is_closed_ = true;
  }

  Served result() {
    served_.responses.wall_time = served_.responses.end - served_.responses.start;
    return served_;
  }

 private:
  Duration gap() {
    return from_seconds(
        traffic_.per_s ? -std::log(static_cast<double>(arrivals_.uniform())) / *traffic_.per_s : 0);
  }

  const Traffic& traffic_;
  Clock& clock_;
  std::span<Duration> responses_;
  Random arrivals_;
  std::mutex mutex_;
  Duration next_due_{};
  bool is_closed_ = false;
  Served served_;
};

void warm_up_copy(const Calls& copy) {
  const Duration end = copy.clock.now() + copy_warm_up;
  copy.discard(fewest_warm_up_calls);
  while (copy.clock.now() < end) copy.discard(1);
}

void answer_requests(const Calls& copy, RequestQueue& queue, int concurrency) {
  while (true) {
    const Duration pause = copy.prepare_by(copy.clock.now()) / concurrency;
    const std::optional<RequestQueue::Request> request = queue.take(pause);
    if (!request) return;
    if (copy.clock.now() < request->due) copy.clock.sleep_until(request->due);
    const Duration start = copy.clock.now();
    copy.model.run();
    queue.answer(*request, start, copy.clock.now());
  }
}

}  // namespace

Served serve_requests(std::span<Calls* const> copies, const Traffic& traffic) {
  RequestQueue queue(traffic, *copies.front());
  std::latch all_warm(std::ssize(copies));
  const auto serve = [&](const Calls* copy) {
    bool has_arrived = false;
    try {
      warm_up_copy(*copy);
      has_arrived = true;
      all_warm.arrive_and_wait();
      answer_requests(*copy, queue, traffic.concurrency);
    } catch (...) {
      queue.close();
      if (!has_arrived) all_warm.count_down();
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (const Calls* copy : copies.subspan(1))
    others.push_back(std::async(std::launch::async, serve, copy));
  serve(copies.front());
  for (std::future<void>& other : others) other.get();
  return queue.result();
}

}  // namespace infermeter
