#include "daemon/iterators/producer.hpp"

#include <algorithm>

#include "lib/runtime/log.hpp"

namespace tpud {

Producer::Producer(EventLoop& loop, SharedMemory& memory, UserId user, std::shared_ptr<ThreadQuota> quota,
                   std::size_t threads)
    : memory_(memory),
      user_(user),
      quota_(std::move(quota)),
      threads_(threads),
      worker_(std::make_shared<Worker>(loop, "dataset")) {}

Producer::~Producer() {
    stop_.request_stop();
    quota_->retire(threads_);
    // Ending a pool and closing a file can take a while. The worker does both, and keeps itself alive until then.
    try {
        worker_->submit([dataset = dataset_] { dataset->reset(); },
                        [worker = worker_, quota = quota_, threads = threads_](const Failure&) mutable {
                            worker.reset();
                            quota->ended(threads);
                        });
    } catch (const std::exception& error) {
        log::warning("cannot close a dataset in the background: {}", error.what());
        quota_->ended(threads_);
    }
}

void Producer::build(Call& call, Params request, const Json& stages, dataset::Inputs inputs, Task then) {
    call.offload(
        *worker_,
        [dataset = dataset_, request = std::move(request), &stages,
         given = std::make_shared<dataset::Inputs>(std::move(inputs))] {
            *dataset = dataset::from_description(stages, std::move(*given));
        },
        std::move(then));
}

void Producer::compute(Round round, std::function<void(Round, const Failure&)> then) {
    dataset::Target target{.stop = stop_.get_token()};
    for (const TensorSpec& component : dataset().layout().components) {
        const auto bytes = static_cast<std::int64_t>(round.slots() * component.byte_size());
        memory::BlankTensor column = memory_.allocate(user_, {DType::Uint8, {bytes}});
        target.columns.push_back(column.bytes);
        round.columns.push_back(std::move(column.tensor));
    }
    const auto shared = std::make_shared<Round>(std::move(round));
    worker_->submit(
        [dataset = dataset_, shared, target = std::move(target)] {
            std::vector<dataset::Pick> picks(shared->count);
            for (std::size_t i = 0; i < picks.size(); ++i) {
                picks[i] = {shared->first + i, shared->slot_of(shared->first + i)};
            }
            shared->shortfalls = (*dataset)->read(picks, target);
            std::ranges::sort(shared->shortfalls, {}, &dataset::Shortfall::slot);
        },
        [shared, then = std::move(then)](const Failure& failure) { then(std::move(*shared), failure); });
}

}  // namespace tpud
