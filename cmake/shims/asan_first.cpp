// A preloaded ASan starts at the first malloc. In Debian's server that comes from a library's constructor,
// inside gettext's lock, and the server then hangs. This library is initialized first, and starts ASan then.

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void __asan_init();

[[gnu::constructor]] static void start_asan() { __asan_init(); }
