//! Asks other resolvers and caches their answers for Portolan.
