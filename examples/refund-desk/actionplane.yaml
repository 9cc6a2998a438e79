version: 1

secrets:
  shop_token: {env: SHOP_TOKEN}           # added on the execution side; no agent sees it

providers:
  shop:
    http:
      url: "${SHOP_URL:-http://127.0.0.1:9000}"
      headers: {Authorization: "Bearer ${secret:shop_token}"}
      tools:
        get_order:
          method: GET
          path: /orders/{order_id}
          description: Read one order.
          input: {type: object, properties: {order_id: {type: string}}, required: [order_id]}
        refund:
          method: POST
          path: /orders/{order_id}/refunds
          description: Pay back part of an order, for one claim.
          input:
            type: object
            properties: {order_id: {type: string}, claim_id: {type: string}, amount: {type: integer, minimum: 1}}
            required: [order_id, claim_id, amount]
            additionalProperties: false

capabilities:
  shop.get_order:
    effect: read
    returns: [sensitive]
    resource: {id: args.order_id, tenant: preview.tenant}
    preview: {call: shop.get_order, args: {order_id: args.order_id}}
  shop.refund:
    effect: irreversible
    outbound: false
    resource: {id: args.order_id, tenant: preview.tenant}
    idempotency_key: args.order_id + "/" + args.claim_id   # one refund for each claim, whoever asks
    preview: {call: shop.get_order, args: {order_id: args.order_id}, version: preview.refunded}
    verify:
      call: shop.get_order
      args: {order_id: args.order_id}
      expect: observed.refunded == preview.refunded + args.amount
      within: 300ms
    settle_after: 2m

policy:
  rules:
    - {id: reads, match: shop.get_order, decision: allow}
    - {id: small, match: shop.refund, when: args.amount <= 50, decision: allow, waive: [irreversible]}
    - {id: large, match: shop.refund, when: args.amount > 50, decision: ask, approvers: ["role:finance"]}
    - id: own-orders
      match: shop.*
      when: resource.tenant != actor.tenant
      decision: deny
      reason: That order is not this tenant's.
    - id: no-more-than-paid
      match: shop.refund
      when: preview.refunded + args.amount > preview.total
      decision: deny
      reason: An order cannot be refunded beyond what was paid.
  budgets:
    - {id: daily, match: shop.refund, sum: args.amount, limit: 200, per: tenant, window: 24h}
