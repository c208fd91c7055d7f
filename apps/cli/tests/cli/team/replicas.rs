//! Several gateways behind one balancer.
