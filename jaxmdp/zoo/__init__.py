from jaxmdp.zoo.families import li_hu, queue, trap
