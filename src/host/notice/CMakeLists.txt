# libwarplens-notice.so, for LD_PRELOAD.
