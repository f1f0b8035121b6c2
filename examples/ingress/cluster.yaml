# The ingress controller's Service. In a cluster, its load balancer fills in the status.
apiVersion: v1
kind: Service
metadata: {name: controller, namespace: ingress}
spec:
  type: LoadBalancer
  clusterIP: 10.96.20.1
  ports:
    - {name: https, port: 443}
status:
  loadBalancer:
    ingress:
      - ip: 203.0.113.10
---
# The controller copies that address into the status of each Ingress.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: storefront, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
    - host: shop.corp.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: storefront, port: {number: 80}}
status:
  loadBalancer:
    ingress:
      - ip: 203.0.113.10
---
# A team's own records. The second is outside the team's zone, so it is refused.
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: records, namespace: team-a}
spec:
  endpoints:
    - {dnsName: db.team-a.corp.example, recordType: A, targets: [192.0.2.15]}
    - {dnsName: login.corp.example, recordType: A, targets: [192.0.2.16]}
