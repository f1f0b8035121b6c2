//! The directives that make or change answers, run through the pipeline with no sockets.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests have files and upstreams"
)]

mod acl;
mod autopath;
mod autopath_lookahead;
mod autopath_pods;
mod dns64;
mod dns_policy;
mod expressions;
mod fixed_answers;
mod hosts;
mod isolate;
mod k8s_external;
mod k8s_gateway;
mod k8s_gateway_listeners;
mod k8s_gateway_outside;
mod loadbalance;
mod multicluster;
mod newcomers;
mod replies;
mod rewrite;
mod support;
mod template;
mod untouched;
mod view;
mod weights;
mod zonal;
mod zones;
