#include "bench/across_devices.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "bench/shares.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/verifier.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/device.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel::bench {
namespace {

/// A share on its device, which must be current while this is made.
struct Station {
  Station(int index, const DeviceSpec& spec, Share own, const DeviceCode& code, Cache cache)
      : device(index),
        share(std::move(own)),
        memory(share.mix),
        verifier(memory, code, stream.get()),
        timer(memory, stream.get(), cache, spec) {}

  int device;
  Share share;
  Stream stream = make_stream();
  MixMemory memory;
  Verifier verifier;
  Timer timer;
  Event start = make_event(cudaEventDefault);
  Event stop = make_event(cudaEventDefault);
  double begun_us = 0;
  double submitted_us = 0;
};

/// A mix shared over a list of devices.
class Fleet {
 public:
  Fleet(const Mix& mix, const std::vector<int>& devices, FindCode find_code, Cache cache) {
    for (Share& share : share_mix(mix, devices.size())) {
      const int device = devices[stations_.size()];
      const DeviceSpec spec = open_device(device);
      const DeviceCode& code = find_code();
      names_[device] = spec.name;
      work_.push_back(
          work_of(stations_.emplace_back(device, spec, std::move(share), code, cache), code));
    }
  }

  void describe(Row& row) const {
    std::vector<std::size_t> parts(work_.size());
    std::ranges::transform(work_, parts.begin(),
                           [](const DeviceWork& work) { return work.parts.size(); });
    row.device = fmt::format("{}", fmt::join(std::views::values(names_), " + "));
    row.plan = fmt::format("{} parts", fmt::join(parts, " + "));
    row.extras = {{"shares", work_.size()}, {"distinct_devices", names_.size()}};
    if (names_.size() < work_.size()) {
      row.add_note("a GPU is listed more than once, so this tests the code and shows no scaling");
    }
  }

  void verify(const Driver& driver) {
    on_each([](Station& station) { station.verifier.reset(); });
    driver.run(work_);
    on_each([](Station& station) {
      // The verifier would wait, and so hide a driver that returns too soon.
      const cudaError_t state = cudaStreamQuery(station.stream.get());
      if (state == cudaErrorNotReady) {
        throw WrongResultError(fmt::format("GPU {} was still at work", station.device));
      }
      check(state, "running the tasks");
      station.verifier.check_outputs();
    });
  }

  Sample sample(const Driver& driver) {
    on_each([](Station& station) { station.timer.set_up_run(); });
    stopwatch_ = {};
    driver.run(work_);
    Sample sample{.wall_us = stopwatch_.microseconds(), .gated = false};
    const double first_us = std::ranges::min_element(stations_, {}, &Station::begun_us)->begun_us;
    for (const Station& station : stations_) {
      const double own_us = elapsed_us(station.start.get(), station.stop.get());
      sample.gpu_us = std::max(sample.gpu_us, station.begun_us - first_us + own_us);
      sample.submit_us = std::max(sample.submit_us, station.submitted_us);
    }
    return sample;
  }

 private:
  void on_each(void (*act)(Station&)) {
    for (Station& station : stations_) {
      select_device(station.device);
      act(station);
    }
  }

  DeviceWork work_of(Station& station, const DeviceCode& code) {
    DeviceWork work{station.device, station.stream.get(), {}};
    for (const std::vector<TaskId>& part : station.share.parts) {
      Plan plan;
      for (const TaskId task : part) plan.steps.push_back({.tasks = {task}});
      work.parts.emplace_back(prepare(plan, station.memory, code));
    }
    work.parts.front() = [this, &station, first = work.parts.front()](cudaStream_t stream) {
      station.begun_us = stopwatch_.microseconds();
      record_event(station.start, stream);
      first(stream);
    };
    work.parts.back() = [this, &station, last = work.parts.back()](cudaStream_t stream) {
      last(stream);
      record_event(station.stop, stream);
      station.submitted_us = stopwatch_.microseconds();
    };
    return work;
  }

  std::list<Station> stations_;
  std::vector<DeviceWork> work_;
  std::map<int, std::string> names_;
  Stopwatch stopwatch_;
};

}  // namespace

std::vector<Measurement> compare_drivers(const std::string& name, const Mix& mix,
                                         std::span<const Driver> drivers, FindCode code,
                                         const Settings& settings) {
  validate(mix);
  const KeepCurrentDevice guard;
  const Cache cache = settings.caches.front();
  std::map<std::vector<int>, Fleet> fleets;
  std::vector<Measurement> measurements(drivers.size());
  std::vector<Measurement*> verified;
  std::vector<std::function<Sample()>> sources;
  for (std::size_t i = 0; i < drivers.size(); ++i) {
    const Driver& driver = drivers[i];
    Measurement& measurement = measurements[i];
    measurement.row = {
        .mix = name, .strategy = driver.name, .cache = cache, .tasks = mix.tasks.size()};
    try {
      if (driver.require) driver.require(driver.devices.size());
      Fleet& fleet =
          fleets.try_emplace(driver.devices, mix, driver.devices, code, cache).first->second;
      fleet.describe(measurement.row);
      fleet.verify(driver);
      measurement.row.launches =
          std::ranges::count_if(mix.tasks, [](const Task& task) { return task.blocks() > 0; });
      sources.emplace_back([&fleet, &driver] { return fleet.sample(driver); });
      verified.push_back(&measurement);
    } catch (const WrongResultError& error) {
      measurement.reject(Status::wrong, error.what());
    } catch (const UnsupportedError& error) {
      measurement.reject(Status::skipped, error.what());
    } catch (const CudaError& error) {
      if (error.code() != cudaErrorMemoryAllocation) {
        throw CudaError(error.code(), name + "/" + driver.name);
      }
      measurement.reject(Status::skipped, "a share does not fit in its GPU's free memory");
    }
  }
  const std::vector<std::vector<Samples>> series = sample_repeatedly(sources, settings);
  for (std::size_t i = 0; i < verified.size(); ++i) verified[i]->accept(series[i]);
  return measurements;
}

}  // namespace fatkernel::bench
