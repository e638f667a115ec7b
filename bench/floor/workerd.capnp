using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  sockets = [(name = "http", http = (), service = "floor")],
  services = [
    (name = "upstream", external = (http = ())),
    (name = "objects", disk = (writable = true)),
    (name = "floor", worker = (
      modules = [(name = "worker.js", esModule = embed "worker.mjs")],
      compatibilityDate = "2026-12-01",
      bindings = [
        (name = "COUNTER", durableObjectNamespace = "Counter"),
        (name = "RELAY", durableObjectNamespace = "Relay"),
        (name = "UPSTREAM", service = "upstream"),
      ],
      durableObjectNamespaces = [
        (className = "Counter", uniqueKey = "counter", enableSql = true),
        (className = "Relay", uniqueKey = "relay", enableSql = true),
      ],
      durableObjectStorage = (localDisk = "objects"),
    )),
  ],
);
