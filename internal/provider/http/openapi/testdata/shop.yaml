openapi: 3.0.3
info: {title: Shop, version: 1}
paths:
  /orders/{id}:
    parameters:
      - {in: path, name: id, required: true, schema: {type: string}}
    get:
      operationId: 注文
      summary: Read an order
      description: With its lines, in café currency.
      parameters:
        - $ref: "#/components/parameters/Since"
    put:
      operationId: orders.replace
      parameters:
        - {in: path, name: id, description: The order., schema: {type: integer, maximum: 9007199254740993}}
      requestBody:
        required: true
        content:
          application/xml: {}
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Line"
                - required: [id]
                  properties:
                    id: {type: string, x-internal: true}
                    state: {type: string, enum: [open, no], nullable: true}
components:
  parameters:
    Since: {in: query, name: "date>", schema: {type: string, default: 2026-01-02}}
  schemas:
    Stamp: {type: string, readOnly: true}
    Line:
      type: object
      required: [created, price]
      properties:
        created: {$ref: "#/components/schemas/Stamp"}
        price: {type: number, minimum: 0.10, exclusiveMinimum: true, maximum: 5, exclusiveMaximum: false}
        parent: {$ref: "#/components/schemas/Line", nullable: true, type: string}
