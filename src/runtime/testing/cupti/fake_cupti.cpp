// A stand-in for libcupti.so, which takes one subscriber as the real one does.
#include <cupti_callbacks.h>

#pragma GCC visibility push(default)
extern "C" {

CUpti_CallbackFunc fake_subscriber = nullptr;
void (*fake_on_enable)(CUpti_CallbackDomain, CUpti_CallbackId, bool) = nullptr;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  if (fake_subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  fake_subscriber = callback;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  fake_on_enable(domain, id, enable != 0);
  return CUPTI_SUCCESS;
}
}
#pragma GCC visibility pop
