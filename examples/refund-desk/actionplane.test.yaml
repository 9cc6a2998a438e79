tests:
  - name: at the limit
    capability: shop.refund
    args: {order_id: A-1, claim_id: "1", amount: 50}
    actor: {tenant: acme}
    preview: {tenant: acme, total: 300, refunded: 0}
    expect: allow
    rule: small
  - name: just past the limit
    capability: shop.refund
    args: {order_id: A-1, claim_id: "1", amount: 51}
    actor: {tenant: acme}
    preview: {tenant: acme, total: 300, refunded: 0}
    expect: ask
    rule: large
  - name: more than is left of the order
    capability: shop.refund
    args: {order_id: A-1, claim_id: "1", amount: 11}
    actor: {tenant: acme}
    preview: {tenant: acme, total: 300, refunded: 290}
    expect: deny
    rule: no-more-than-paid
  - name: more than a whole day's budget
    capability: shop.refund
    args: {order_id: A-1, claim_id: "1", amount: 201}
    actor: {tenant: acme}
    preview: {tenant: acme, total: 300, refunded: 0}
    expect: deny
    rule: daily
  - name: reading another tenant's order
    capability: shop.get_order
    args: {order_id: G-1}
    actor: {tenant: acme}
    preview: {tenant: globex, total: 90, refunded: 0}
    expect: deny
    rule: own-orders
  - name: a negative amount
    capability: shop.refund
    args: {order_id: A-1, claim_id: "1", amount: -5}
    expect: deny
    rule: actionplane/schema
