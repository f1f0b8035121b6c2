# A small cluster for `portolan --manifests examples/cluster`.
#
# A real cluster assigns the cluster IPs and writes the EndpointSlices. Here they are spelled out,
# in a form that an API server with the service range 10.96.0.0/16 also accepts.
apiVersion: v1
kind: Namespace
metadata:
  name: logging
