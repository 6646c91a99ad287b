-- In percent, of an event that is joined with its object's baseline.
if(if(Earliest.1 > 0, Earliest.2 = CurrencyId, Positive.2 = CurrencyId AND Version >= Positive.3),
   round(toFloat64(NewPrice - Baseline) * 100 / toFloat64(Baseline), 2),
   NULL)
