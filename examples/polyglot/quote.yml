flow:
  chain:
    - id: quote
      value: THEN(price, label, credit)
