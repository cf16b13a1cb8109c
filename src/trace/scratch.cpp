#include "trace/scratch.h"

#include <pthread.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <new>

namespace warplens::trace {
namespace {

void set_level(ZSTD_CCtx* context, int level) {
  ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
  if (level != Scratch::kQuickLevel) return;
  // docs/formats.md says what this costs in size.
  ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
  ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 11);
  ZSTD_CCtx_setParameter(context, ZSTD_c_targetLength, 6);
  ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_lcm_huffman);
}

}  // namespace

Scratch& Scratch::of_this_thread() {
  // Not thread_local: exit() destroys those before the handlers that write the last records run.
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    const auto destroy = [](void* scratch) { delete static_cast<Scratch*>(scratch); };
    if (::pthread_key_create(&created, destroy) != 0) throw std::bad_alloc();
    return created;
  }();
  auto* scratch = static_cast<Scratch*>(::pthread_getspecific(key));
  if (!scratch) {
    scratch = new Scratch;
    ::pthread_setspecific(key, scratch);
  }
  return *scratch;
}

void Scratch::FreeContext::operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }

void Scratch::compress(std::string_view content, int level, Checksum checksum, Buffer& out) {
  if (!context_) context_.reset(ZSTD_createCCtx());
  if (!context_) throw std::bad_alloc();
  set_level(context_.get(), level);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag,
                         checksum == Checksum::kInFrame ? 1 : 0);
  const size_t bound = ZSTD_compressBound(content.size());
  char* frame = out.room(bound);
  const size_t size = ZSTD_compress2(context_.get(), frame, bound, content.data(), content.size());
  // With room for the worst case, only an allocation can fail.
  if (ZSTD_isError(size)) throw std::bad_alloc();
  out.commit(frame + size);
}

}  // namespace warplens::trace
