// A walking robot that sees and hears all round, and decides every 30 ms.
#include "bench/robot.hpp"

#include <cstddef>
#include <string>
#include <utility>

#include "bench/robot_tasks.hpp"

namespace fatkernel::bench {
namespace {

constexpr std::size_t cameras = 6;              // A ring, 60 degrees apart.
constexpr ImageShape frame{320, 240};           // Grey QVGA, as small navigation cameras give.
constexpr ImageShape level = frame.reduced(2);  // One pyramid level down, for less sensor noise.
constexpr int cell_side = 10;                   // 16 x 12 cells, each about 4 degrees wide.
constexpr std::size_t cells = level.reduced(cell_side).pixels();

constexpr std::size_t microphones = 8;    // A common size of circular array.
constexpr double sample_rate_hz = 16000;  // Enough for speech.
constexpr Windows windows{3, 400, 160};   // Speech's usual 25 ms every 10 ms, so three a frame.
constexpr int mel_bands = 40;             // As in keyword spotting.

/// The widths of a network's two layers.
struct Widths {
  std::size_t hidden, out;
};

// An encoder narrows its features by 2 or 3 a layer, as does a fusion network its sensors' codes.
constexpr Widths camera_encoder{128, 64};     // From 384 features.
constexpr Widths microphone_encoder{64, 32};  // From 120.
constexpr Widths vision_fusion{256, 128};     // From 384.
constexpr Widths hearing_fusion{128, 64};     // From 256.
constexpr Widths policy{256, 12};  // A usual width in locomotion, and four legs of three joints.

Range new_buffer(MixBuilder& builder, std::string name, std::size_t size) {
  builder.mix.buffers.push_back({std::move(name), size});
  return {builder.mix.buffers.size() - 1, 0, size};
}

Range slice(Range whole, std::size_t offset, std::size_t size) {
  return {whole.buffer, whole.offset + offset, size};
}

void add_layer(MixBuilder& builder, const std::string& name, Activation activation, Range in,
               Range out) {
  const Range weights = builder.input(name + ".weights", in.size * out.size);
  const Range bias = builder.input(name + ".bias", out.size);
  builder.mix.tasks.push_back(dense_task(name, activation, in, weights, bias, out));
}

void add_network(MixBuilder& builder, const std::string& name, Widths widths, Range in, Range out,
                 Activation last = Activation::leaky_relu) {
  const Range hidden = new_buffer(builder, name + ".hidden", widths.hidden);
  add_layer(builder, name + ".layer1", Activation::leaky_relu, in, hidden);
  add_layer(builder, name + ".layer2", last, hidden, out);
}

/// Encodes where the camera sees edges and where it sees motion.
void add_camera(MixBuilder& builder, const std::string& name, Range code) {
  const Range image = builder.input(name + ".frame", frame.pixels());
  // What the last frame left in `current`: the two buffers swap roles between frames.
  const Range previous = builder.input(name + ".previous", level.pixels());
  const Range current = new_buffer(builder, name + ".current", level.pixels());
  const Range edges = new_buffer(builder, name + ".edges", level.pixels());
  const Range motion = new_buffer(builder, name + ".motion", level.pixels());
  const Range features = new_buffer(builder, name + ".features", 2 * cells);
  auto& tasks = builder.mix.tasks;
  tasks.push_back(downsample_task(name + ".downsample", frame, image, current));
  tasks.push_back(gradient_task(name + ".gradient", level, current, edges));
  tasks.push_back(
      grid_pool_task(name + ".pool_edges", level, cell_side, edges, slice(features, 0, cells)));
  tasks.push_back(frame_difference_task(name + ".difference", current, previous, motion));
  tasks.push_back(grid_pool_task(name + ".pool_motion", level, cell_side, motion,
                                 slice(features, cells, cells)));
  add_network(builder, name + ".encoder", camera_encoder, features, code);
}

void add_microphone(MixBuilder& builder, const std::string& name, Range code) {
  const Range samples = builder.input(name + ".samples", windows.samples());
  const Range power = new_buffer(builder, name + ".power", windows.count * spectrum_bins);
  const Range features = new_buffer(builder, name + ".features", windows.count * mel_bands);
  auto& tasks = builder.mix.tasks;
  tasks.push_back(spectrum_task(name + ".spectrum", windows, samples, power));
  tasks.push_back(log_mel_task(name + ".log_mel", sample_rate_hz, mel_bands, power, features));
  add_network(builder, name + ".encoder", microphone_encoder, features, code);
}

}  // namespace

void add_robot(MixBuilder& builder) {
  const Range sights = new_buffer(builder, "vision.codes", cameras * camera_encoder.out);
  for (std::size_t i = 0; i < cameras; ++i) {
    add_camera(builder, "camera" + std::to_string(i),
               slice(sights, i * camera_encoder.out, camera_encoder.out));
  }
  const Range sounds = new_buffer(builder, "hearing.codes", microphones * microphone_encoder.out);
  for (std::size_t i = 0; i < microphones; ++i) {
    add_microphone(builder, "microphone" + std::to_string(i),
                   slice(sounds, i * microphone_encoder.out, microphone_encoder.out));
  }
  const Range state = new_buffer(builder, "policy.state", vision_fusion.out + hearing_fusion.out);
  add_network(builder, "vision", vision_fusion, sights, slice(state, 0, vision_fusion.out));
  add_network(builder, "hearing", hearing_fusion, sounds,
              slice(state, vision_fusion.out, hearing_fusion.out));
  add_network(builder, "policy", policy, state,
              new_buffer(builder, "policy.joint_targets", policy.out), Activation::none);
}

}  // namespace fatkernel::bench
