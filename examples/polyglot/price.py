def main(inputs, context):
    context.log("pricing", inputs["quantity"], "items")
    return {"total": inputs["quantity"] * inputs["unit"]}
