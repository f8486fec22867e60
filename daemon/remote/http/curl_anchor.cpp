// This library does nothing but depend on libcurl. That makes auditwheel copy libcurl into the wheel, under a
// new name. Loading this library then loads that copy.

#include <curl/curl.h>

extern "C" [[gnu::visibility("default")]] const char* stoker_curl_version() { return curl_version(); }
