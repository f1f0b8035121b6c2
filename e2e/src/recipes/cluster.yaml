apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tenant: shop}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-db, labels: {tenant: shop}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {tenant: a}}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {clusterIPs: [10.96.1.10, "fd00:10:96::110"], ports: [{port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop-db}, spec: {clusterIP: 10.96.1.20, ports: [{port: 5432}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: www, namespace: shop}, spec: {type: ExternalName, externalName: www.example.com}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0, namespace: shop, ownerReferences: [{kind: StatefulSet, name: web, controller: true}]}, spec: {dnsPolicy: ClusterFirst}, status: {podIP: 10.244.0.1}}
  - {apiVersion: v1, kind: Pod, metadata: {name: app-0, namespace: team-a}, spec: {dnsPolicy: ClusterFirst}, status: {podIP: 10.244.0.2}}
