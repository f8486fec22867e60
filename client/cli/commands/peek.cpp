#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "client/cli/commands/commands.hpp"
#include "client/cli/data/image_field.hpp"
#include "client/cli/data/spec_for_data.hpp"
#include "client/cli/display/batch_text.hpp"
#include "client/cli/display/output_file.hpp"
#include "client/cli/display/progress_bar.hpp"
#include "client/cli/display/terminal.hpp"
#include "client/src/api/encoding.hpp"
#include "client/src/order/stream.hpp"

namespace stoker::cli {
namespace {

constexpr std::size_t kMaxDrawnRows = 64;

using ImageFields = std::vector<std::optional<ImageField>>;

/// Keeps every option that affects the stream's bytes, but does not join a job's queue or fill its cache.
Spec peek_spec(const Spec& given) {
  return {.source = given.source,
          .ops = given.ops,
          .batch_size = given.batch_size,
          .shuffle = given.shuffle,
          .seed = given.seed,
          .shuffle_block = given.shuffle_block,
          .last_batch = given.last_batch,
          .shard = given.shard && !given.shard->by_launcher ? given.shard : Shard(),
          .workers = given.workers,
          .capacity = 1,
          .timeout = given.timeout,
          .on_error = given.on_error,
          .max_errors = given.max_errors,
          .time_major = given.time_major,
          .sampler = given.sampler,
          .batch_sampler = given.batch_sampler};
}

std::shared_ptr<client::BatchData> first_batch(client::Stream& stream) {
  const auto pass = std::make_shared<client::Pass>();
  while (!pass->ended) {
    if (auto batch = stream.poll(pass)) return batch;
  }
  throw SpecError(proto::concat("the ", stream.opened().count, " samples do not fill one batch of ",
                                stream.spec().batch_size));
}

ImageFields find_images(const Spec& spec, const client::BatchData& batch, std::size_t rows) {
  DescribedChains chains = describe_chains(client::to_document(spec)["ops"]);
  ImageFields images;
  for (const proto::Field& field : batch.queue->fields)
    images.push_back(ImageField::find(batch, images.size(), chains[field.name], rows));
  return images;
}

void save_picture(const std::string& path, const ImageFields& images, const std::vector<proto::Field>& fields,
                  std::size_t rows) {
  std::vector<std::vector<Picture>> samples(rows);
  std::string legend;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    if (!images[field]) continue;
    for (std::size_t row = 0; row < rows; ++row) samples[row].push_back(images[field]->draw(row));
    const std::string caption = images[field]->caption();
    legend += proto::concat("  ", one_line(fields[field].name), caption.empty() ? "" : ", ", caption, "\n");
  }
  if (legend.empty()) {
    throw Error(one_line(path) +
                " is not written, since no field is an image. One that holds image files "
                "needs decode_image in a spec file, and a flat one needs reshape");
  }
  write_atomically(path, encode_png(make_grid(samples)));
  std::cout << '\n'
            << one_line(path) << " shows " << rows << (rows == 1 ? " row" : " rows") << " of\n"
            << legend;
}

}  // namespace

int peek(const PeekOptions& options) {
  clear_progress_on_signal();
  if (options.output) check_writable(*options.output);
  const Spec spec = peek_spec(spec_for(options.data, Purpose::peek));
  client::Stream stream(client::make_request(client::to_document(spec)),
                        {.warn = [](const std::string& text) { client::print_warning(one_line(text)); }},
                        client::SpecSampler(spec));
  const int columns = std::max(terminal_columns(STDOUT_FILENO), 40);
  std::cout << dataset_text(stream.spec(), stream.opened(), stream.steps(), columns) << std::flush;

  const std::shared_ptr<client::BatchData> batch = first_batch(stream);
  stream.close();
  const std::size_t rows = std::min(batch->request.ids.size(), kMaxDrawnRows);
  const ImageFields images = find_images(spec, *batch, rows);
  std::vector<bool> is_image(images.size());
  std::transform(images.begin(), images.end(), is_image.begin(),
                 [](const auto& each) { return each.has_value(); });
  std::cout << '\n' << batch_text(*batch, is_image, columns) << std::flush;
  if (options.output) save_picture(*options.output, images, batch->queue->fields, rows);
  return 0;
}

}  // namespace stoker::cli
