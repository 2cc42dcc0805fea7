/* Health and Prometheus metrics over HTTP. */
#pragma once

#include "collector/daemon/daemon.h"

typedef struct evhttp HttpServer;

/* Takes over `listener`, from tcp_listen(). Free it before the daemon. */
HttpServer *http_server_new(Loop *loop, int listener, CollectorDaemon *daemon);
void http_server_free(HttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)
